#![doc = include_str!("../README.md")]

mod erase;
mod ingest;

pub use cohortkit_analytics::writing::{
    Definition, Ingest, Loaded, LogColumns, MAX_TEXT, check_keep,
};
use cohortkit_analytics::{Catalog, Date, writing::Record};
use cohortkit_core::{Error, Ids, Result, Store, Unit};
use cohortkit_durable::{DurableStore, Forgotten};
pub use erase::Erase;

/// A durable store, with how its time is cut up and what of that it covers.
pub struct Archive {
    /// The store, to ask questions of.
    pub store: DurableStore,
    definition: Definition,
}

impl Archive {
    /// The archive in a store, if it has one.
    pub fn open(store: DurableStore) -> Result<Option<Self>> {
        Ok(Record::read(&store)?.map(|record| Self { store, definition: record.definition }))
    }

    /// Like [`open`](Self::open), but gives a store that has none this definition, at the next
    /// commit. Fails if it has another.
    pub fn create(mut store: DurableStore, definition: Definition) -> Result<Self> {
        let mut record = Record::read_or_new(&store, &definition)?;
        record.update(&mut store, |_| Ok(()))?;
        Ok(Self { store, definition: record.definition })
    }

    /// What it keeps.
    pub fn definition(&self) -> &Definition {
        &self.definition
    }

    /// What its writers have noted, as that is now.
    pub fn record(&self) -> Result<Record> {
        Record::read_or_new(&self.store, &self.definition)
    }

    /// The columns that its events were read from, if an ingest has recorded them.
    pub fn columns(&self) -> Result<Option<LogColumns>> {
        Ok(self.record()?.columns)
    }

    /// Records the columns that its events are read from, at the next commit.
    pub fn remember_columns(&mut self, columns: &LogColumns) -> Result<()> {
        self.change_record(|record| record.columns = Some(columns.clone()))
    }

    /// Records that a service uses it, at the next commit. First-seen then knows the users of
    /// every log that is loaded.
    pub fn mark_as_served(&mut self) -> Result<()> {
        self.change_record(|record| record.is_served = true)
    }

    /// Erases users, as [`DurableStore::forget`] does, and commits.
    pub fn forget(&mut self, users: &Ids) -> Result<Forgotten> {
        let forgotten = self.store.forget(users)?;
        self.store.commit()?;
        Ok(forgotten)
    }

    /// Says why some of its days are missing, partial or not shown, and what mends each.
    pub fn explain_missing(&self) -> Result<Vec<String>> {
        Ok(self.record()?.coverage.explain())
    }

    /// What it holds in one unit, from the first period ever covered up to a day that is taken as
    /// finished. Fails unless that day ends a period or is the store's last, since a set does not
    /// know when its users came.
    pub fn catalog(&self, unit: Unit, as_of: Option<Date>) -> Result<Catalog> {
        let Some(catalog) = self.record()?.catalog(&self.store, unit, as_of)? else {
            return Err(Error::Invalid(format!("{} holds no events yet", self.store.describe())));
        };
        Ok(Catalog { backend: self.store.structure().backend.clone(), ..catalog })
    }

    fn change_record(&mut self, change: impl Fn(&mut Record)) -> Result<()> {
        self.record()?.update(&mut self.store, |record| {
            change(record);
            Ok(())
        })
    }
}
