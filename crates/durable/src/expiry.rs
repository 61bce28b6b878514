//! Dropping periods, in steps that the header records, so that the next drop finishes one that
//! was cut off.

use std::{collections::BTreeSet, ops::Range};

use cohortkit_core::{Period, Result, Unit};

use crate::{
    DurableStore, Name,
    catalog::{Header, Index, Shelf, index_range, periods},
    ledger::Changes,
};

impl DurableStore {
    pub(crate) fn expire(&self, horizon: Period) -> Result<()> {
        let unit = horizon.unit;
        let mut header = self.change_header(|header| {
            header.revision += u64::from(header.track(unit).horizon < Some(horizon.index));
            let track = header.track_mut(unit);
            track.horizon = track.horizon.max(Some(horizon.index));
            if !track.dropped().is_empty() {
                track.recorded.remove(track.dropped());
            }
            Ok(())
        })?;
        let old = periods(unit, &header.track(unit).indexed).filter(|&old| header.is_dropped(old));
        for period in Vec::from_iter(old) {
            let note_drop = |changes: &mut Changes| {
                changes.dropped[unit as usize].insert(index_range(period));
            };
            self.note(note_drop);
            let is_whole = self.fold(&header, period)?;
            self.secure_writes()?;
            self.note(note_drop);
            header = self.change_header(|header| {
                // Unless another writer has dropped it meanwhile, and so deleted its chunks.
                if header.lists(Shelf::Period(period)) {
                    header.revision += 1;
                    let track = header.track_mut(unit);
                    track.indexed.remove(index_range(period));
                    track.folded.insert(index_range(period));
                    track.lost.extend((!is_whole).then(|| index_range(period)));
                }
                Ok(())
            })?;
        }
        // Were the header to go back, it must not list what has been deleted, with no trace of why.
        self.secure_writes()?;
        periods(unit, &header.track(unit).folded).try_for_each(|period| self.delete(period))
    }

    /// Finishes any drop that another writer has begun, whether it is running or was cut off.
    pub(crate) fn finish_drops(&self, header: &Header) -> Result<()> {
        for unit in Unit::ALL {
            let track = header.track(unit);
            if let Some(index) = track.horizon
                && track.indexed.overlaps(&track.dropped())
            {
                self.expire(Period { unit, index })?;
            }
        }
        Ok(())
    }

    /// Empties the periods with these indexes, so that they can be written afresh whatever they had
    /// lost. Those that were dropped are taken to be about to reach the earlier sets again.
    pub fn clear(&mut self, unit: Unit, indexes: Range<i32>) -> Result<()> {
        self.flush()?;
        if indexes.is_empty() {
            return Ok(());
        }
        self.uncommitted.discard(unit, &indexes);
        let header = self.change_header(|header| {
            header.revision += 1;
            let track = header.track_mut(unit);
            track.recorded.remove(indexes.clone());
            track.lost.remove(indexes.clone());
            Ok(())
        })?;
        let listed = periods(unit, &header.track(unit).indexed);
        let listed = Vec::from_iter(listed.filter(|period| indexes.contains(&period.index)));
        listed.iter().for_each(|&period| self.note_emptied(period));
        self.secure_writes()?;
        for period in listed {
            self.delete(period)?;
            self.note_emptied(period);
        }
        Ok(())
    }

    pub(crate) fn note_emptied(&self, period: Period) {
        self.note(|changes| changes.emptied[period.unit as usize].insert(index_range(period)));
    }

    /// Adds a period's sets to the earlier ones, and says whether all of them were there.
    fn fold(&self, header: &Header, period: Period) -> Result<bool> {
        let Some(index) = self.index(period)? else { return Ok(false) };
        let sets = Vec::from_iter(index.iter().map(|(name, parts)| {
            (Shelf::Earlier(period.unit).key(name), Shelf::Period(period).path(name), parts)
        }));
        let chunks = sets.iter().flat_map(|(earlier, path, parts)| {
            parts.iter().cloned().flatten().map(move |part| (earlier, part, Name { path, part }))
        });
        let (merged, _) =
            self.write(header, &Vec::from_iter(chunks), &BTreeSet::new(), |merges| {
                self.layout.merge(merges)
            })?;
        Ok(!merged.contains(&false))
    }

    fn delete(&self, period: Period) -> Result<()> {
        let shelf = Shelf::Period(period);
        let index = match self.index(period)? {
            Some(index) => index,
            None => self.space.delete_unlisted(&shelf.path("")).map(|()| Index::new())?,
        };
        let sets = Vec::from_iter(index.iter().map(|(name, parts)| (shelf.path(name), parts)));
        let chunks = sets.iter().flat_map(|(path, parts)| {
            parts.iter().cloned().flatten().map(move |part| Name { path, part })
        });
        self.space.delete(&Vec::from_iter(chunks))?;
        self.space.delete(&[Name { path: &shelf.index_path(), part: 0 }])?;
        let unlist = |header: &mut Header| {
            let track = header.track_mut(period.unit);
            track.indexed.remove(index_range(period));
            track.folded.remove(index_range(period));
            Ok(())
        };
        self.change_header(unlist).map(drop)
    }

    fn index(&self, period: Period) -> Result<Option<Index>> {
        Ok(self.space.load(&[&Shelf::Period(period).index_path()])?.pop().flatten())
    }
}
