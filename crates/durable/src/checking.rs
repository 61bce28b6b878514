//! Reading all of a store, to find what it has lost.

use std::collections::BTreeSet;

use cohortkit_core::{Key, Period, Query, Result, Unit};

use crate::{
    DurableStore,
    catalog::{Header, Shelf, periods},
};

/// Something that a store should hold, and does not.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Damage {
    /// A period has a set that is lost or unreadable, or had one when it was dropped.
    Period(Period),
    /// So do the sets that hold the users of a unit's dropped periods.
    Earlier(Unit),
    /// So do the known users, or those whom first-seen has met.
    Lasting,
    /// The dictionary cannot be trusted, for this reason.
    Dictionary(String),
}

impl DurableStore {
    /// Reads every set and the dictionary, and lists what is damaged. It writes nothing. Fails only
    /// if the store itself cannot be reached.
    pub fn check(self) -> Result<BTreeSet<Damage>> {
        self.space.freeze()?;
        let header = self.inspected_header()?;
        let mut found = BTreeSet::new();
        for shelf in header.shelves() {
            if !self.is_readable(&header, shelf).unwrap_or(false) {
                found.insert(match shelf {
                    Shelf::Period(period) => Damage::Period(period),
                    Shelf::Earlier(unit) => Damage::Earlier(unit),
                    Shelf::Ever => Damage::Lasting,
                });
            }
        }
        for unit in Unit::ALL {
            found.extend(periods(unit, &header.track(unit).lost).map(Damage::Period));
        }
        found.extend(header.doubts(&Key::Known).then_some(Damage::Lasting));
        found.extend(
            self.check_dictionary(&header).err().map(|it| Damage::Dictionary(it.to_string())),
        );
        // An outage, or a drop, must not pass for damage.
        if self.header()?.revision != header.revision {
            return Err(self
                .space
                .error("an ingest changed the store during the check: try again"));
        }
        Ok(found)
    }

    fn is_readable(&self, header: &Header, shelf: Shelf) -> Result<bool> {
        let Some(index) = header.indexes(&*self.space, &[shelf])?.pop().flatten() else {
            return Ok(false);
        };
        let mut query = Query::default();
        let keys = Vec::from_iter(index.keys().map(|name| shelf.key(name)));
        // What a rollback has put in doubt is reported as such, and mended in another way.
        let keys = Vec::from_iter(keys.into_iter().filter(|key| !header.doubts(key)));
        for key in &keys {
            let set = query.key(key.clone());
            query.count(set);
        }
        let answer = self.answer_from(&query, &self.locate(header, keys.iter())?)?;
        Ok(answer.counts.iter().all(Option::is_some))
    }

    fn check_dictionary(&self, header: &Header) -> Result<()> {
        let (_, mut indexes) = self.dictionary_entries(header)?;
        indexes.sort_unstable();
        if indexes.array_windows().any(|[a, b]| a == b) {
            return Err(self.space.error("two users have one number in the id dictionary"));
        }
        Ok(())
    }
}
