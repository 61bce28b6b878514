//! From an exact recording to a store that can answer one question.

use std::borrow::Cow;

use cohortkit_core::{Key, Result, Store, Subject};

use crate::{Activity, Catalog, Needs, members::Members, subjects::SIGNUP};

impl Activity {
    /// What a store holds once this is [loaded](Self::load) into it.
    pub fn catalog(&self, backend: impl Into<String>) -> Catalog {
        let has_signups = self.has_signups();
        let subjects =
            self.subjects.iter().filter(|&subject| has_signups || *subject != Subject::Signup);
        Catalog {
            calendar: self.calendar.clone(),
            timeline: self.timeline,
            as_of: self.as_of(),
            backend: backend.into(),
            subjects: subjects.cloned().collect(),
            cohorts_are_precomputed: true,
        }
    }

    /// Writes the sets that a question needs to an empty store, with exact cohorts. On an exact
    /// store each user's position stands for them, so nothing else may be written to it.
    pub fn load(&self, store: &mut dyn Store, needs: &Needs) -> Result<()> {
        self.check_suits(store.capabilities())?;
        let ids = if store.capabilities().exact { None } else { Some(store.resolve(&self.users)?) };
        let mut batch = Vec::new();
        for (key, users) in self.members_for(needs) {
            if let (None, Members::Bits(words)) = (&ids, &*users) {
                store.insert_bits(&key, words)?;
                continue;
            }
            for users in users.to_vec().chunks(1 << 14) {
                batch.clear();
                match &ids {
                    None => batch.extend(users.iter().copied().map(u64::from)),
                    Some(ids) => batch.extend(users.iter().map(|&user| ids[user as usize])),
                }
                store.insert(&key, &batch)?;
            }
        }
        self.timeline.periods().try_for_each(|period| store.record(period))?;
        store.commit()
    }

    /// The sets that [`load`](Self::load) writes, as ascending positions in [`users`](Self::users).
    pub fn sets_for(&self, needs: &Needs) -> impl Iterator<Item = (Key, Vec<u32>)> {
        self.members_for(needs).map(|(key, users)| (key, users.to_vec()))
    }

    fn members_for(&self, needs: &Needs) -> impl Iterator<Item = (Key, Cow<'_, Members>)> {
        let (read, entry) =
            (self.read_by(needs), needs.entry.as_ref().and_then(|entry| self.entry(entry)));
        let mut cohorts = entry.map(|entry| self.firsts(entry));
        let trims = needs.segments_at_entry && needs.scope.conditions() > 0;
        // Each user's period of entering, counted from 1, once it has come.
        let mut entered = vec![0_u16; if trims { self.users.len() } else { 0 }];
        let periods = self.timeline.periods().zip(&self.periods).zip(1..);
        periods.flat_map(move |((period, sets), now)| {
            let joined = cohorts.as_mut().and_then(Iterator::next).unwrap_or_default();
            joined.iter().filter(|_| trims).for_each(|&user| entered[user as usize] = now);
            let mut found = Vec::new();
            for &number in read.iter().filter(|&&number| number < sets.len()) {
                let (subject, mut users) = (&self.subjects[number], Cow::Borrowed(&sets[number]));
                if trims && !users.is_empty() && matches!(subject, Subject::Segment { .. }) {
                    let mut kept = users.to_vec();
                    kept.retain(|&user| entered[user as usize] == now);
                    users = Cow::Owned(Members::List(kept));
                }
                if !users.is_empty() {
                    found.push((Key::Period(subject.clone(), period), users));
                }
            }
            found.into_iter().chain([(Key::signup(period), Cow::Owned(Members::List(joined)))])
        })
    }

    /// The numbers of the subjects whose sets a question reads.
    fn read_by(&self, needs: &Needs) -> Vec<usize> {
        let (scope, has_signups) = (needs.scope, self.has_signups());
        let is_read = |subject: &Subject| match subject {
            // With signups, a blank stands for having no other value, so all are read.
            Subject::Segment { column, .. } => {
                let mut filters = scope.filters.iter().filter(|filter| filter.column == *column);
                scope.by.contains(column)
                    || filters.any(|filter| has_signups || filter.subject() == *subject)
            }
            _ => needs.counted.contains(subject) || (has_signups && *subject == Subject::Active),
        };
        (0..self.subjects.len()).filter(|&number| is_read(&self.subjects[number])).collect()
    }

    /// The number of the subject that gives cohorts.
    fn entry(&self, subject: &Subject) -> Option<usize> {
        match subject {
            Subject::Active => Some(self.joining()),
            _ => self.subjects.iter().position(|known| known == subject),
        }
    }

    /// Whether any signups were recorded, which then give the cohorts.
    pub fn has_signups(&self) -> bool {
        self.periods.iter().filter_map(|sets| sets.get(SIGNUP)).any(|set| !set.is_empty())
    }
}
