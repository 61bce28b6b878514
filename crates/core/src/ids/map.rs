use std::ops::Range;

use super::hash_dictionary::HashDictionary;
use crate::{Dictionary, Id, IdSpace, Ids, Result, Sample};

/// The largest end of a direct range that leaves room for every dictionary index after it.
const DIRECT_LIMIT: u64 = u64::MAX - Dictionary::CAPACITY as u64;

/// Maps users' own ids to the `u64`s that a backend holds.
///
/// For a sketch that is [`Id::fingerprint`]. For an exact backend, integers in a *direct* range
/// stand for themselves, and every other id is numbered by a dictionary from the end of that
/// range, so the two never collide. For a [`Sample`], its users are numbered from 0 by a dictionary
/// of their hashes, and everyone else is [`Sample::OUTSIDE`].
///
/// ```
/// use cohortkit_core::{IdMap, Ids};
///
/// let users = Ids::from_iter(["7", "ada", "5000", "ada"]);
/// assert_eq!(IdMap::direct(0..100).resolve(&users)?, [7, 100, 101, 100]);
/// # Ok::<(), cohortkit_core::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct IdMap(Mapping);

#[derive(Debug, Clone)]
enum Mapping {
    Hashed,
    Exact { direct: Range<u64>, dictionary: Dictionary },
    Sampled { sample: Sample, dictionary: Box<HashDictionary> },
}

impl IdMap {
    /// A mapping that suits any ids that may come.
    pub fn new(space: IdSpace) -> Self {
        match space {
            IdSpace::Any => Self::direct(0..u64::MAX),
            IdSpace::Dense => Self::direct(0..0),
            IdSpace::Hashed => Self(Mapping::Hashed),
            IdSpace::Sampled(sample) => {
                Self(Mapping::Sampled { sample, dictionary: Box::default() })
            }
        }
    }

    /// An exact mapping in which these integers stand for themselves.
    pub fn direct(integers: Range<u64>) -> Self {
        let direct = integers.start..integers.end.min(DIRECT_LIMIT);
        Self(Mapping::Exact { direct, dictionary: Dictionary::default() })
    }

    /// The mapping for these distinct users. Where most are integers that lie close together,
    /// at least about one in eight, a dense backend takes those without a dictionary.
    pub fn fitted(space: IdSpace, users: &Ids) -> Self {
        if space != IdSpace::Dense {
            return Self::new(space);
        }
        let mut integers: Vec<u64> = users.iter().filter_map(integer).collect();
        if integers.is_empty() {
            return Self::new(space);
        }
        let (middle, reach) = (integers.len() / 2, (integers.len() as u64 * 4).max(1 << 15));
        let median = *integers.select_nth_unstable(middle).1;
        integers.retain(|integer| integer.abs_diff(median) <= reach);
        match (integers.iter().min(), integers.iter().max()) {
            (Some(&low), Some(&high)) if integers.len() * 2 > users.len() => {
                Self::direct(low..high.saturating_add(1))
            }
            _ => Self::new(space),
        }
    }

    /// The integers that stand for themselves, unless ids are hashed.
    pub fn direct_range(&self) -> Option<Range<u64>> {
        if let Mapping::Exact { direct, .. } = &self.0 { Some(direct.clone()) } else { None }
    }

    /// The sample that it keeps to, if it has one.
    #[inline]
    pub fn sample(&self) -> Option<Sample> {
        if let Mapping::Sampled { sample, .. } = self.0 { Some(sample) } else { None }
    }

    /// The backend's id for each user.
    pub fn resolve(&mut self, users: &Ids) -> Result<Vec<u64>> {
        match &mut self.0 {
            Mapping::Hashed => Ok(fingerprints(users)),
            Mapping::Exact { direct, dictionary } => {
                Self::resolve_by(Some(direct), users, |others| dictionary.resolve(others))
            }
            Mapping::Sampled { sample, dictionary } => {
                sample.resolve_by(users, |hashes| dictionary.resolve(hashes))
            }
        }
    }

    /// The same for a [`direct_range`](Self::direct_range) and a dictionary that are kept elsewhere.
    #[doc(hidden)]
    pub fn resolve_by(
        direct: Option<&Range<u64>>,
        users: &Ids,
        dictionary: impl FnOnce(&Ids) -> Result<Vec<u32>>,
    ) -> Result<Vec<u64>> {
        let Some(direct) = direct else {
            return Ok(fingerprints(users));
        };
        if let Some(integers) = users.integers()
            && all_within(integers, direct)
        {
            return Ok(integers.to_vec());
        }
        let numbered = |index: u32| direct.end.wrapping_add(index.into());
        let itself = |id| integer(id).filter(|integer| direct.contains(integer));
        if direct.is_empty() || users.iter().all(|id| itself(id).is_none()) {
            return Ok(dictionary(users)?.into_iter().map(numbered).collect());
        }
        let others = users.iter().filter(|&id| itself(id).is_none()).collect();
        let mut indexes = dictionary(&others)?.into_iter();
        Ok(users
            .iter()
            .filter_map(|id| itself(id).or_else(|| indexes.next().map(numbered)))
            .collect())
    }

    /// Gives back the memory that was held for growth.
    pub fn compact(&mut self) {
        match &mut self.0 {
            Mapping::Hashed => {}
            Mapping::Exact { dictionary, .. } => dictionary.compact(),
            Mapping::Sampled { dictionary, .. } => dictionary.compact(),
        }
    }
}

fn fingerprints(users: &Ids) -> Vec<u64> {
    users.iter().map(|id| id.fingerprint()).collect()
}

#[inline]
fn integer(id: Id) -> Option<u64> {
    if let Id::Integer(integer) = id { Some(integer) } else { None }
}

/// With no early exit, so that it is one pass of vector code.
fn all_within(integers: &[u64], range: &Range<u64>) -> bool {
    let length = range.end.saturating_sub(range.start);
    integers.iter().fold(true, |all, integer| all & (integer.wrapping_sub(range.start) < length))
}
