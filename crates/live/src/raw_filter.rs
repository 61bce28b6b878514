//! A server's Bloom filter of raw ids as the set of users who have been seen.
//!
//! Another program may have filled the filter, and may still read it, with ids spelled its own way.
//! A filter cannot list its items, so each user is looked up under every spelling that is likely:
//!
//! - the *usual* ones, always: the normal form, and for a UUID also upper case;
//! - any *unusual* ones that the rows in hand have, such as `17.0` or a UUID in mixed case.
//!
//! A new user is added as their first row spelled them, so the other program recognises them. Every
//! user who is met also ends up in the filter under a usual spelling, so they are never new again,
//! however later rows spell them.

use cohortkit_core::{Error, Estimate, Id, Ids, Result};
use cohortkit_durable::Journal;
use cohortkit_redis::{BloomKey, id_text};
use foldhash::HashMap;

use crate::seen_set::{SeenSet, Spelling};

pub struct RawFilter {
    filter: BloomKey,
    /// The users in hand, by their fingerprints.
    users: HashMap<u64, User>,
}

/// The ways in which one user's id may be written in the filter.
struct User {
    /// The normal form comes first, then any other usual spelling, then the unusual ones.
    spellings: Vec<Vec<u8>>,
    /// How many of them are usual.
    usual: usize,
    /// Which of them the user's first row had.
    first: usize,
}

impl User {
    fn new(id: Id, first_spelling: Option<&[u8]>) -> Self {
        let mut spellings = vec![id_text(id)];
        if matches!(id, Id::Uuid(_)) {
            spellings.push(spellings[0].to_ascii_uppercase());
        }
        let mut user = Self { usual: spellings.len(), spellings, first: 0 };
        if let Some(spelling) = first_spelling {
            user.first = user.learn(spelling);
        }
        user
    }

    /// Adds a spelling unless it is known, and gives its position.
    fn learn(&mut self, spelling: &[u8]) -> usize {
        self.spellings.iter().position(|known| known == spelling).unwrap_or_else(|| {
            self.spellings.push(spelling.to_vec());
            self.spellings.len() - 1
        })
    }

    fn normal_form(&self) -> Vec<u8> {
        self.spellings[0].clone()
    }
}

impl RawFilter {
    pub fn new(filter: BloomKey) -> Self {
        Self { filter, users: HashMap::default() }
    }

    fn find(&self, fingerprints: &[u64]) -> Result<Vec<&User>> {
        let users: Option<Vec<&User>> = fingerprints.iter().map(|id| self.users.get(id)).collect();
        users.ok_or_else(|| Error::Invalid("a user was used without being resolved".into()))
    }
}

impl SeenSet for RawFilter {
    fn resolve(&mut self, users: &Ids, spellings: &[Spelling]) -> Result<Vec<u64>> {
        let spellings: HashMap<usize, &[u8]> = spellings.iter().copied().collect();
        let mut fingerprints = Vec::with_capacity(users.len());
        for (row, id) in users.iter().enumerate() {
            let spelling = spellings.get(&row).copied();
            let fingerprint = id.fingerprint();
            let user = self.users.entry(fingerprint).or_insert_with(|| User::new(id, spelling));
            if let Some(spelling) = spelling {
                user.learn(spelling);
            }
            fingerprints.push(fingerprint);
        }
        Ok(fingerprints)
    }

    fn forget_resolved(&mut self) {
        self.users.clear();
    }

    /// A user who is found only under an unusual spelling is added under the normal form too.
    fn contains(&self, users: &[u64]) -> Result<Vec<bool>> {
        let users = self.find(users)?;
        let items: Vec<Vec<u8>> = users.iter().flat_map(|user| &user.spellings).cloned().collect();
        let answers = self.filter.contains(&items)?;

        let mut rest = answers.as_slice();
        let mut are_seen = Vec::with_capacity(users.len());
        let mut normal_forms = Vec::new();
        for user in users {
            let found = rest.split_off(..user.spellings.len()).unwrap_or_default();
            let found_at = found.iter().position(|&is_found| is_found);
            if found_at.is_some_and(|position| position >= user.usual) {
                normal_forms.push(user.normal_form());
            }
            are_seen.push(found_at.is_some());
        }
        self.filter.add(&normal_forms)?;
        Ok(are_seen)
    }

    fn insert(&mut self, users: &[u64]) -> Result<()> {
        let mut items = Vec::with_capacity(users.len());
        for user in self.find(users)? {
            // The normal form goes first, so that a crash cannot leave only an unusual spelling.
            if user.first >= user.usual {
                items.push(user.normal_form());
            }
            items.push(user.spellings[user.first].clone());
        }
        self.filter.add(&items)?;
        Ok(())
    }

    fn test_and_add(&mut self, _users: &[u64]) -> Result<Vec<bool>> {
        Err(Error::Invalid("a filter on a server is shared, so its workers must enlist".into()))
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        self.filter.commit();
        Ok(())
    }

    fn journal(&self) -> Result<&dyn Journal> {
        Ok(self.filter.journal())
    }

    fn count(&self) -> Result<Estimate> {
        Ok(Estimate::exact(self.filter.info()?.items))
    }
}
