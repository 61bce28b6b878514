//! The table of built-in structures. Each family has a file with its name, its sizes, its
//! constructors and its planning model.

mod baselines;
mod bitmap;
mod bloom;
mod hll;
mod roaring;
mod sample;
mod set;
mod theta;

use cohortkit_core::{Error, Result};
use cohortkit_redis::Recipe;

use crate::{
    Location,
    constructors::Constructors,
    model::{Model, Setting},
};

/// A built-in structure, whatever its size and wherever it is kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// A hash set.
    Set,
    /// A bit for each id.
    Bitmap,
    /// A compressed bitmap.
    Roaring,
    /// Sets of a fixed share of the users, who are known by hashes of their ids.
    Sample,
    /// A HyperLogLog.
    Hll,
    /// A Theta sketch.
    Theta,
    /// A Bloom filter.
    Bloom,
    /// The baseline of `SADD`.
    PlainSet,
    /// The baseline of `SETBIT`.
    PlainBitmap,
    /// The baseline of `PFADD`.
    PlainHll,
    /// The baseline of `BF.MADD`, which is for first-seen alone.
    ServerBloom,
}

/// Every family, in the order in which reports list them.
const FAMILIES: &[Family] = &[
    set::FAMILY,
    bitmap::FAMILY,
    roaring::FAMILY,
    hll::FAMILY,
    theta::FAMILY,
    bloom::FAMILY,
    sample::FAMILY,
    baselines::PLAIN_SET,
    baselines::PLAIN_BITMAP,
    baselines::PLAIN_HLL,
    baselines::SERVER_FILTER,
];

/// One row of the table.
pub(crate) struct Family {
    pub kind: Kind,
    pub name: &'static str,
    /// A sentence for reports, which begins with a name such as `hll-p14`.
    pub about: &'static str,
    pub role: Role,
    /// `None` for a structure that has no size. Its functions below ignore theirs.
    pub sizes: Option<Sizes>,
    /// Fails if the size is not one that the structure has.
    pub constructors: fn(f64) -> Result<Constructors>,
    pub model: fn(f64, &Setting) -> Result<Box<dyn Model>>,
}

/// The part that a family plays in a comparison.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// Exact, with its place among the exact families by their usual speed. 1 is the fastest.
    Exact(u8),
    Approximate,
    /// What people run without cohortkit. It is measured on Redis, and never recommended.
    Baseline(Option<Recipe>),
}

/// The sizes of a family, each the number in a name such as `hll-p14`.
pub(crate) struct Sizes {
    /// What comes before the number.
    pub prefix: &'static str,
    /// The size that the bare name opens.
    pub default: f64,
    /// The sizes that a comparison measures whatever the budget.
    pub compared: &'static [f64],
    /// The sizes that a comparison chooses among to fit a budget, from the least memory.
    pub all: fn() -> Vec<f64>,
}

impl Kind {
    /// Every kind, baselines included.
    pub fn all() -> impl Iterator<Item = Self> {
        FAMILIES.iter().map(|family| family.kind)
    }

    /// Its name, with no size.
    pub fn name(self) -> &'static str {
        self.family().name
    }

    /// A sentence that says what it is.
    pub fn about(self) -> &'static str {
        self.family().about
    }

    /// Whether it is only measured on Redis, to show what people pay without cohortkit.
    pub fn is_baseline(self) -> bool {
        matches!(self.family().role, Role::Baseline(_))
    }

    /// For a baseline, the Redis commands that a program would send, each after its purpose.
    pub fn commands(self) -> &'static [(&'static str, &'static str)] {
        match self.family().role {
            Role::Baseline(Some(recipe)) => recipe.commands(),
            Role::Baseline(None) => baselines::FILTER_COMMANDS,
            Role::Exact(_) | Role::Approximate => &[],
        }
    }

    /// For an exact structure, its place among the exact ones by their usual speed, from 1.
    pub fn speed_rank(self) -> Option<u8> {
        if let Role::Exact(rank) = self.family().role { Some(rank) } else { None }
    }

    /// The kind in a name such as `hll` or `hll-p12`, and the size if the name has one.
    pub fn parse(name: &str) -> Result<(Self, Option<f64>)> {
        let wanted = name.trim().to_lowercase();
        for family in FAMILIES {
            let Some(rest) = wanted.strip_prefix(family.name) else { continue };
            if rest.is_empty() {
                return Ok((family.kind, None));
            }
            if let Some(size) = rest.strip_prefix('-') {
                return Ok((family.kind, Some(family.parse_size(size)?)));
            }
        }
        let (location, structure) = Location::split_name(&wanted);
        let advice = if location.is_redis() {
            format!("the store says where it is kept, so write {structure}")
        } else {
            let stores = Self::all().filter(|kind| !kind.is_baseline());
            format!("choose from {}", Vec::from_iter(stores.map(Self::name)).join(", "))
        };
        Err(Error::Invalid(format!("there is no backend {name:?}: {advice}")))
    }

    /// Like [`parse`](Self::parse), but refuses a baseline.
    pub(crate) fn parse_store(name: &str) -> Result<(Self, Option<f64>)> {
        let (kind, size) = Self::parse(name)?;
        if kind.is_baseline() {
            let name = kind.name();
            let cause = format!("{name} is a baseline for comparisons on Redis, not a backend");
            return Err(Error::Invalid(cause));
        }
        Ok((kind, size))
    }

    pub(crate) fn family(self) -> &'static Family {
        FAMILIES.iter().find(|family| family.kind == self).expect("every kind has a row")
    }
}

impl Family {
    pub fn name_at(&self, size: Option<f64>) -> String {
        match self.sizes.as_ref().zip(size) {
            Some((sizes, size)) => format!("{}-{}{size}", self.name, sizes.prefix),
            None => self.name.into(),
        }
    }

    pub fn size_or_default(&self, size: Option<f64>) -> Result<Option<f64>> {
        match (&self.sizes, size) {
            (Some(sizes), size) => Ok(Some(size.unwrap_or(sizes.default))),
            (None, None) => Ok(None),
            (None, Some(_)) => Err(self.has_no_size()),
        }
    }

    fn parse_size(&self, text: &str) -> Result<f64> {
        let prefix = self.sizes.as_ref().ok_or_else(|| self.has_no_size())?.prefix;
        let size = text.strip_prefix(prefix).and_then(|number| number.parse().ok());
        let name = self.name;
        size.ok_or_else(|| {
            Error::Invalid(format!("a size of {name} is written {name}-{prefix}NUMBER"))
        })
    }

    fn has_no_size(&self) -> Error {
        Error::Invalid(format!("{} has no size", self.name))
    }
}

/// A size as the integer type that its structure takes.
fn whole<T: TryFrom<u64>>(size: f64) -> Result<T> {
    let integer = size as u64;
    let converted = T::try_from(integer).ok().filter(|_| integer as f64 == size);
    converted.ok_or_else(|| Error::Invalid(format!("{size} is not a size that this backend has")))
}

/// The numbers with two significant digits from `10^lowest` up to `highest`, ascending.
fn two_digit_numbers(lowest: i32, highest: f64) -> Vec<f64> {
    // Dividing two exact integers gives the nearest float, which prints with two digits.
    let decade = |power: i32| (10..100).map(move |n| f64::from(n) / 10_f64.powi(1 - power));
    (lowest..=0).flat_map(decade).take_while(|&number| number <= highest).collect()
}
