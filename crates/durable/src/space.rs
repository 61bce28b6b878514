use cohortkit_core::{Error, Result};
use serde::{Serialize, de::DeserializeOwned};
use xxhash_rust::xxh3::xxh3_64;

use crate::Journal;

/// The name of a value in a [`Space`]. Values with the same `part` are kept together.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Name<'a> {
    /// What it is, in ASCII with no braces.
    pub path: &'a str,
    /// Which piece of that it is.
    pub part: u64,
}

/// A value to write, unless another writer has been there first.
#[derive(Debug, Clone)]
pub struct Swap<'a> {
    /// Where it goes.
    pub name: Name<'a>,
    /// The last eight bytes of the value that it replaces, which are a checksum. Empty for none.
    pub seen: Vec<u8>,
    /// The new value.
    pub value: Vec<u8>,
}

impl<'a> Swap<'a> {
    pub(crate) fn new(name: Name<'a>, old: Option<&[u8]>, value: Vec<u8>) -> Self {
        Self { name, seen: Self::checksum(old).to_vec(), value }
    }

    /// What [`seen`](Self::seen) must be for a swap to replace this value.
    pub fn checksum(value: Option<&[u8]>) -> &[u8] {
        value.map_or(&[], |value| &value[value.len().saturating_sub(8)..])
    }
}

/// Named byte strings that outlive the process, and that other processes may be writing.
pub trait Space: Send + Sync {
    /// Where it is, for messages. Never holds a password.
    fn describe(&self) -> String;

    /// Each value, if there is one.
    fn get(&self, names: &[Name]) -> Result<Vec<Option<Vec<u8>>>>;

    /// Tries each swap, atomically, and says whether it was made.
    fn swap(&self, swaps: &[Swap]) -> Result<Vec<bool>>;

    /// Removes values, if they are there.
    fn delete(&self, names: &[Name]) -> Result<()>;

    /// Removes the values whose paths end like this, once the index that listed them is lost. A
    /// space that cannot lose one value without the rest has nothing to do.
    fn delete_unlisted(&self, _ending: &str) -> Result<()> {
        Ok(())
    }

    /// Whether it holds nothing at all.
    fn is_empty(&self) -> Result<bool>;

    /// Makes the writes so far durable. Until then other processes may see any of them, or none.
    fn commit(&self) -> Result<()>;

    /// Whether every other writer is shut out from now until the next commit.
    fn is_locked(&self) -> bool {
        false
    }

    /// Makes every later read see the values as they are now, if the space can.
    fn freeze(&self) -> Result<()> {
        Ok(())
    }

    /// For a space on servers that may go back in time: one part on each node that does not hold
    /// part 0. A lone server gives an empty list. By default, `None`: it can only be replaced whole.
    fn other_nodes(&self) -> Option<Vec<u64>> {
        None
    }

    /// A count that goes up when a call finds that a node may have restarted or failed over since
    /// this handle last used it. It must go up before that call returns.
    fn disruptions(&self) -> u64 {
        0
    }

    /// The path and the part of every value. Only a space of several nodes is asked.
    fn names(&self) -> Result<Vec<(String, u64)>> {
        Err(Error::Storage(format!("{} cannot list its values", self.describe())))
    }

    /// Its journal, if it keeps one.
    fn journal(&self) -> Option<&dyn Journal> {
        None
    }

    /// The seed for a new store's dictionary, if runs must be repeatable. Otherwise it is random.
    fn seed(&self) -> Option<u64> {
        None
    }
}

pub(crate) fn seal(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.extend(xxh3_64(&bytes).to_le_bytes());
    bytes
}

impl dyn Space + '_ {
    pub(crate) fn error(&self, cause: impl std::fmt::Display) -> Error {
        Error::Storage(format!("{}: {cause}", self.describe()))
    }

    pub(crate) fn unseal<'v>(&self, name: Name, value: &'v [u8]) -> Result<&'v [u8]> {
        match value.split_last_chunk() {
            Some((body, checksum)) if xxh3_64(body).to_le_bytes() == *checksum => Ok(body),
            _ => Err(self.error(format_args!("the record {} is damaged", name.path))),
        }
    }

    /// JSON records.
    pub(crate) fn load<T: DeserializeOwned>(&self, paths: &[&str]) -> Result<Vec<Option<T>>> {
        let names = Vec::from_iter(paths.iter().map(|&path| Name { path, part: 0 }));
        let values = self.get(&names)?.into_iter().zip(names);
        values.map(|(value, name)| self.parse(name, value.as_deref())).collect()
    }

    pub(crate) fn to_record(&self, record: &impl Serialize) -> Result<Vec<u8>> {
        serde_json::to_vec(record).map(seal).map_err(|cause| self.error(cause))
    }

    pub(crate) fn parse<T: DeserializeOwned>(
        &self,
        name: Name,
        value: Option<&[u8]>,
    ) -> Result<Option<T>> {
        let Some(value) = value else { return Ok(None) };
        serde_json::from_slice(self.unseal(name, value)?)
            .map_err(|cause| self.error(format_args!("cannot read {}: {cause}", name.path)))
    }

    /// Changes JSON records. `change` gets each one's position, again if another writer came
    /// between, and may leave an absent one absent.
    pub(crate) fn update<T: Serialize + DeserializeOwned>(
        &self,
        paths: &[&str],
        mut change: impl FnMut(usize, &mut Option<T>) -> Result<()>,
    ) -> Result<()> {
        let names = Vec::from_iter(paths.iter().map(|&path| Name { path, part: 0 }));
        self.rewrite(&names, |position, value| {
            let mut record = self.parse(names[position], value)?;
            change(position, &mut record)?;
            record.map(|record| self.to_record(&record)).transpose()
        })
    }

    /// Replaces each value by what `change` makes of it, if anything, trying again wherever another
    /// writer came between.
    pub(crate) fn rewrite(
        &self,
        names: &[Name],
        mut change: impl FnMut(usize, Option<&[u8]>) -> Result<Option<Vec<u8>>>,
    ) -> Result<()> {
        let mut pending = Vec::from_iter((0..names.len()).rev());
        while !pending.is_empty() {
            let batch = Vec::from_iter(pending.drain(pending.len().saturating_sub(BATCH)..).rev());
            let values = self.get(&Vec::from_iter(batch.iter().map(|&at| names[at])))?;
            let (mut swaps, mut positions) = (Vec::new(), Vec::new());
            for (position, old) in batch.into_iter().zip(values) {
                let new = change(position, old.as_deref())?;
                if let Some(new) = new.filter(|new| Some(new) != old.as_ref()) {
                    swaps.push(Swap::new(names[position], old.as_deref(), new));
                    positions.push(position);
                }
            }
            let made = self.swap(&swaps)?;
            pending.extend(positions.into_iter().zip(made).filter(|done| !done.1).map(|at| at.0));
        }
        Ok(())
    }
}

/// Values that are held in memory at once.
pub(crate) const BATCH: usize = 256;
