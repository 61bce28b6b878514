//! Stores of format 1, which differ only in having no ledger, and in their dictionary: one trie,
//! with each node in a part of its own.
//!
//! Such a store is read as it is. The first writer that needs the dictionary copies its entries to
//! the present one, then deletes its nodes. The header records each stage, and each can be repeated,
//! so the next writer finishes a migration that was cut off.

use cohortkit_core::{Ids, Result};
use serde::{Deserialize, Serialize};

use crate::{
    DurableStore, Name, Space, bucket,
    dictionary::{Action, Trie, walk},
};

const ROOT: u64 = 1;

/// How far a store's dictionary is from the present format.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Migration {
    /// The old trie is the true one. A header of format 1 is at this stage.
    #[default]
    Copying,
    /// The new trie is the true one, and some of the old may be left.
    Deleting,
    Done,
}

fn names(nodes: &[u64]) -> Vec<Name<'static>> {
    nodes.iter().map(|&part| Name { path: "ids", part }).collect()
}

/// Every id in the old trie, and each one's index.
pub fn entries(space: &dyn Space) -> Result<(Ids, Vec<u32>)> {
    let (ids, indexes, _) = walk(space, vec![ROOT], |nodes| bucket::fetch(space, &names(nodes)))?;
    Ok((ids, indexes))
}

impl DurableStore {
    pub(crate) fn migrate_dictionary(&mut self) -> Result<()> {
        // This also marks the store as of format 2, which earlier releases refuse to open.
        let header = self.change_header(|_| Ok(()))?;
        if header.migration == Migration::Copying && header.numbered > 0 {
            let copied = self.copy_old_entries();
            // Another writer may have finished first, and begun to delete what this one was reading.
            if self.header()?.migration == Migration::Copying {
                copied?;
            }
        }
        self.advance_migration(Migration::Deleting)?;
        self.delete_old_nodes()?;
        self.advance_migration(Migration::Done)
    }

    fn copy_old_entries(&mut self) -> Result<()> {
        let (ids, mut indexes) = entries(&*self.space)?;
        Trie::create_roots(&*self.space)?;
        self.trie.visit(&*self.space, Action::Add, &ids, &mut indexes)
    }

    /// Children go before their parents, so whatever is left can still be found from the root.
    fn delete_old_nodes(&self) -> Result<()> {
        let space = &*self.space;
        let or_empty = |nodes: &[u64]| {
            let empty = || bucket::write(bucket::State::Open, &[]);
            Ok(space.get(&names(nodes))?.into_iter().map(|it| it.unwrap_or_else(empty)).collect())
        };
        let (_, _, nodes) = walk(space, vec![ROOT], or_empty)?;
        for level in nodes.chunk_by(|a, b| a.ilog2() == b.ilog2()).rev() {
            space.delete(&names(level))?;
        }
        Ok(())
    }

    fn advance_migration(&self, stage: Migration) -> Result<()> {
        self.note(|_| {});
        self.secure_writes()?;
        self.change_header(|header| {
            header.migration = header.migration.max(stage);
            Ok(())
        })?;
        self.secure_writes()
    }
}
