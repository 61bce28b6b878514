//! From an exact recording to a store that can answer one question.

use cohortkit_core::{Key, Result, Store, Subject};

use crate::{
    Activity, Catalog, Needs, PeriodUsers,
    members::Members,
    subjects::{ACTIVE, SIGNUP},
};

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
        let ids = if store.capabilities().exact { None } else { Some(store.resolve(&self.users)?) };
        let mut batch = Vec::new();
        for (key, users) in self.sets_for(needs) {
            for users in users.chunks(1 << 14) {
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
        let has_signups = self.has_signups();
        let is_read = |subject: &Subject| match subject {
            // With signups, a blank stands for having no other value, so all are read.
            Subject::Segment { column, .. } => {
                needs.scope.by.contains(column)
                    || needs.scope.filters.iter().any(|filter| {
                        filter.column == *column && (has_signups || filter.subject() == *subject)
                    })
            }
            _ => needs.counted.contains(subject) || (has_signups && *subject == Subject::Active),
        };
        let read =
            Vec::from_iter((0..self.subjects.len()).filter(|&at| is_read(&self.subjects[at])));
        let entry = match &needs.entry {
            Some(Subject::Active) => Some(if has_signups { SIGNUP } else { ACTIVE }),
            entry => self.subjects.iter().position(|subject| Some(subject) == entry.as_ref()),
        };
        let (mut cohorts, at_entry) =
            (entry.map(|entry| self.firsts(entry)), needs.segments_at_entry);
        // Everyone's latest period of entering, counted from 1.
        let mut entered =
            vec![
                0_u16;
                if at_entry && needs.scope.conditions() > 0 { self.users.len() } else { 0 }
            ];
        self.timeline.periods().zip(&self.periods).zip(1..).flat_map(
            move |((period, sets), now)| {
                let PeriodUsers { mut active, joined, .. } = cohorts
                    .as_mut()
                    .and_then(Iterator::next)
                    .unwrap_or(PeriodUsers { period, active: Vec::new(), joined: Vec::new() });
                if !entered.is_empty() {
                    joined.iter().for_each(|&user| entered[user as usize] = now);
                }
                let mut found = Vec::from_iter(read.iter().filter_map(|&number| {
                    let set = sets.get(number)?;
                    let mut users = if entry == Some(number) {
                        std::mem::take(&mut active)
                    } else {
                        set.to_vec()
                    };
                    if at_entry && matches!(self.subjects[number], Subject::Segment { .. }) {
                        users.retain(|&user| entered[user as usize] == now);
                    }
                    (!users.is_empty())
                        .then(|| (Key::Period(self.subjects[number].clone(), period), users))
                }));
                found.push((Key::signup(period), joined));
                found
            },
        )
    }

    /// Whether any signups were recorded, which then give the cohorts.
    pub fn has_signups(&self) -> bool {
        self.periods.iter().filter_map(|sets| sets.get(SIGNUP)).any(|set| !Members::is_empty(set))
    }
}
