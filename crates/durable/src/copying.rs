//! Copying a store to another place, and perhaps to another structure.
//!
//! An exact store or a sample is copied user by user, so the two may be cut up differently. A sketch
//! has no users to list, so its chunks are copied as they are. The copy's periods are recorded last,
//! so one that is cut off answers nothing.

use std::collections::BTreeSet;

use cohortkit_core::{Error, Ids, Key, Operation, Result, Sample, Store, Unit};

use crate::{
    DurableStore, Name, Swap, Target, catalog::Header, reading::Stored, seen::BEGUN, space::BATCH,
};

/// The copy's id for each of the source's dictionary indexes, unless that has no user.
type Renumbering = Vec<Option<u64>>;

impl DurableStore {
    /// Copies all that it holds to a new store, and commits that.
    ///
    /// A file is copied as it was when this began. On a server, it fails if a writer commits
    /// meanwhile. It also fails if data has been lost, or if the other store's structure cannot be
    /// made from this one's. The new store should then be deleted.
    pub fn copy_to(self, copy: &mut Self) -> Result<()> {
        if !copy.keys()?.is_empty() || !copy.notes()?.json.is_empty() {
            return Err(copy.space.error("it holds a store already"));
        }
        self.space.freeze()?;
        let sequence = self.sequence()?;
        let header = self.inspected_header()?;
        let copied = self.copy_sets(&header, copy);
        if self.sequence()? != sequence || self.inspected_header()? != header {
            return Err(self.space.error("it was written to during the copy: pause its writers"));
        }
        copied?;

        if self.has_begun_first_seen()? {
            copy.space.update(&[BEGUN], |_, begun| Ok(_ = begun.insert(true)))?;
        }
        copy.flush()?;
        copy.secure_writes()?;
        copy.change_header(|copied| {
            copied.notes = header.notes.clone();
            copied.doubts = header.doubts.clone();
            for unit in Unit::ALL {
                let track = copied.track_mut(unit);
                track.recorded = header.track(unit).recorded.clone();
                track.lost = header.track(unit).lost.clone();
                track.horizon = header.track(unit).horizon;
            }
            Ok(())
        })?;
        copy.commit()
    }

    fn copy_sets(&self, header: &Header, copy: &mut Self) -> Result<()> {
        if header.indexes(&*self.space, &header.shelves())?.contains(&None) {
            return Err(self.cannot_be_copied());
        }
        let keys = self.keys()?;
        let sets = self.locate(header, keys.iter())?;
        let is_alike = self.structure() == copy.structure();
        if self.capabilities().exact || (is_alike && self.sample().is_some()) {
            let renumbering = self.copy_dictionary(header, copy)?;
            return sets
                .iter()
                .try_for_each(|set| self.copy_members(header, set, &renumbering, copy));
        }
        let form = |store: &Self| (store.layout.partition(), store.layout.is_encoded());
        if !is_alike || form(self) != form(copy) {
            return Err(Error::Invalid(format!(
                "a {} store has no ids to give, so it can only be copied to the same backend, in \
                 a place that holds it in the same form: load its events into the new store instead",
                self.structure()
            )));
        }
        sets.iter().try_for_each(|set| self.copy_chunks(set, copy))
    }

    fn cannot_be_copied(&self) -> Error {
        self.space.error("it has lost data, which `cohortkit check` lists: mend that first")
    }

    /// Numbers the users in the order that they have here, which keeps a cohort's ids together.
    fn copy_dictionary(&self, header: &Header, copy: &mut Self) -> Result<Renumbering> {
        let (names, indexes) = self.dictionary_entries(header)?;
        let barred = self.load_barred(header)?;
        let is_in_use = |&position: &usize| {
            let id = header.first_numbered() + u64::from(indexes[position]);
            let is_in_doubt = header.doubts.torn.indexes.contains(&indexes[position]);
            !barred.contains(id) && !header.is_void(id) && !is_in_doubt
        };
        let mut order = Vec::from_iter((0..indexes.len()).filter(is_in_use));
        order.sort_unstable_by_key(|&position| indexes[position]);
        let users = names.select(order.iter().copied());

        let is_exact = copy.capabilities().exact;
        let copy_header = copy.change_header(|copied| {
            copied.direct = header.direct.clone().filter(|_| is_exact);
            Ok(())
        })?;
        let ids = match self.sample() {
            Some(_) => copy.number(&copy_header, &users)?.into_iter().map(u64::from).collect(),
            None => copy.resolve(&users)?,
        };
        copy.secure_writes()?;
        let length = order.last().map_or(0, |&last| indexes[last] as usize + 1);
        let mut renumbering = vec![None; length];
        for (position, id) in order.into_iter().zip(ids) {
            renumbering[indexes[position] as usize] = Some(id);
        }
        Ok(renumbering)
    }

    fn copy_members(
        &self,
        header: &Header,
        set: &Stored,
        renumbering: &Renumbering,
        copy: &mut Self,
    ) -> Result<()> {
        let first_numbered = header.first_numbered();
        let renumber = |id: u64| *renumbering.get((id - first_numbered) as usize)?;
        for chunks in Vec::from_iter(set.chunks(0..u64::MAX)).chunks(BATCH) {
            let members: Option<Vec<_>> = self.layout.members(chunks)?.into_iter().collect();
            let mut members = members.ok_or_else(|| self.cannot_be_copied())?.concat();
            let numbered = members.split_off(members.partition_point(|&id| id < first_numbered));
            // An exact copy has the same direct range.
            let mut ids = match copy.capabilities().exact {
                true => members.clone(),
                false => copy.resolve(&Ids::from_iter(members.iter().copied()))?,
            };
            for (old, new) in numbered.into_iter().filter_map(|id| Some((id, renumber(id)?))) {
                members.push(old);
                ids.push(new);
            }
            if *set.key == Key::Seen && copy.capabilities().supports(Operation::TestAndAdd) {
                self.copy_claims(&members, &ids, copy)?;
            }
            if ids.is_empty() && self.sample().is_some() {
                // The set's users are all outside the sample, and the copy must know that it has some.
                ids.push(Sample::OUTSIDE);
            }
            copy.insert(set.key, &ids)?;
        }
        Ok(())
    }

    /// Copies the journal's claims on some users, who have these ids here and in the copy.
    fn copy_claims(&self, old_ids: &[u64], new_ids: &[u64], copy: &Self) -> Result<()> {
        let Some((journal, copied)) = self.space.journal().zip(copy.space.journal()) else {
            return Ok(());
        };
        let claims = new_ids.iter().zip(journal.tokens(old_ids)?);
        let claims = claims.filter(|(id, _)| **id != Sample::OUTSIDE);
        copied
            .claim(&Vec::from_iter(claims.filter_map(|(&id, token)| Some((id, token?)))))
            .map(drop)
    }

    fn copy_chunks(&self, set: &Stored, copy: &Self) -> Result<()> {
        // A chunk may be a megabyte.
        for names in Vec::from_iter(set.chunks(0..u64::MAX)).chunks(16) {
            let values: Option<Vec<_>> = self.space.get(names)?.into_iter().collect();
            let values = values.ok_or_else(|| self.cannot_be_copied())?;
            let chunks = names.iter().zip(&values).map(|(name, value)| (set.key, name.part, value));
            let header = copy.change_header(|_| Ok(()))?;
            copy.note(|changes| changes.add_to(set.key));
            copy.write(&header, &Vec::from_iter(chunks), &BTreeSet::new(), |writes| {
                let swap = |(target, value): &(Target<'_>, &Vec<u8>)| {
                    Swap::new(Name { path: &set.path, ..target.chunk }, None, value.to_vec())
                };
                copy.space.swap(&Vec::from_iter(writes.iter().map(swap)))
            })?;
        }
        Ok(())
    }
}
