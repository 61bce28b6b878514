//! Users' ids as text, for keys that hold them the way other programs write them.

use cohortkit_core::{Dictionary, Error, Id, Ids, Result};

/// Numbers users for the `Store` trait, and turns those numbers back into text.
///
/// The table stays in this process. The server only ever sees the text.
#[derive(Default)]
pub struct RawIds(Dictionary);

impl RawIds {
    pub fn resolve(&mut self, users: &Ids) -> Result<Vec<u64>> {
        let numbers = self.0.resolve(users)?;
        Ok(numbers.into_iter().map(u64::from).collect())
    }

    /// The number of distinct users that have been resolved.
    pub fn users(&self) -> usize {
        self.0.ids().len()
    }

    /// The text of each resolved id. Fails for a number that `resolve` did not give out.
    pub fn texts(&self, ids: &[u64]) -> Result<Vec<Vec<u8>>> {
        ids.iter().map(|&id| self.text(id)).collect()
    }

    fn text(&self, id: u64) -> Result<Vec<u8>> {
        let user = usize::try_from(id).ok().and_then(|position| self.0.ids().get(position));
        match user {
            Some(user) => Ok(id_text(user)),
            None => Err(Error::Invalid(format!("the id {id} was not resolved by this store"))),
        }
    }
}

/// An id's normal form as bytes: an integer in decimal, a UUID in lower case, and other text as it is.
pub fn id_text(id: Id) -> Vec<u8> {
    match id {
        Id::Text(text) => text.to_vec(),
        Id::Integer(_) | Id::Uuid(_) => id.to_string().into_bytes(),
    }
}
