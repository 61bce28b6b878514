use std::time::SystemTime;

use cohortkit_analytics::{Activity, writing::Writer};
use cohortkit_core::{Key, Result, Store};

use crate::{Archive, Ingest, Loaded};

impl Archive {
    /// Adds a log that was recorded in [`finest_calendar`](crate::Definition::finest_calendar), or
    /// with none, days on which nothing happened; then commits. Doing it again changes nothing,
    /// but mends an ingest that was cut off. A request that is refused writes nothing.
    pub fn ingest(&mut self, log: Option<&Activity>, ingest: &Ingest) -> Result<Loaded> {
        let mut writer = Writer::new(&self.store, &self.definition)?;
        let load = writer.plan(&self.store, log, ingest, SystemTime::now().into())?;
        let first_day = writer.record().coverage.span().map(|days| days.start);
        if ingest.replace {
            self.empty_days(&load.days())?;
        }
        let loaded = writer.load(&mut self.store, &load)?;

        // A batch job may load a day's log and then ask first-seen about the same rows, so only a
        // log of the past makes its users known. Before first-seen begins, they all become so.
        let is_past = writer.record().is_served || first_day >= Some(load.days().end);
        if is_past && self.store.has_begun_first_seen()? {
            self.store.insert(&Key::Seen, &loaded.ids)?;
        }
        self.store.commit()?;
        Ok(loaded)
    }
}
