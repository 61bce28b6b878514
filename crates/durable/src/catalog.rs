//! What a store should hold. The header lists the shelves that have an index, and an index lists
//! its sets' chunks. Each is written after what it lists, so anything listed and absent is lost.

use std::{collections::BTreeMap, fmt, ops::Range};

use cohortkit_core::{Error, Key, Notes, Period, Result, Sample, Subject, Unit};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rangemap::RangeSet;
use serde::{Deserialize, Serialize};

use crate::{
    Space,
    erasure::Erasures,
    format_1::Migration,
    ledger::{Doubts, is_default},
};

pub const HEADER: &str = "header";
pub const FORMAT: u32 = 2;

/// Which structure a store's sets are, by a name that its opener understands.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Structure {
    /// Such as `bitmap` or `hll-p14`.
    pub backend: String,
    /// The ids that it is sized for, if it has such a size.
    pub capacity: Option<u64>,
}

impl Structure {
    /// One with no capacity.
    pub fn named(backend: impl Into<String>) -> Self {
        Self { backend: backend.into(), capacity: None }
    }

    /// That of the store in a space, if it holds one.
    pub fn in_space(space: &dyn Space) -> Result<Option<Self>> {
        Ok(Header::load(space)?.map(|header| header.structure))
    }
}

impl fmt::Display for Structure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.backend)?;
        self.capacity.map_or(Ok(()), |capacity| write!(f, " with capacity {capacity}"))
    }
}

/// [`Notes`] as a header holds them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct StoredNotes {
    /// Opaque JSON owned by the writer.
    pub data: serde_json::Value,
    /// For each of [`Unit::ALL`], the periods that read as missing although they may have sets.
    pub withheld: [RangeSet<i32>; 4],
}

impl From<&StoredNotes> for Notes {
    fn from(stored: &StoredNotes) -> Self {
        Self {
            json: if stored.data.is_null() { String::new() } else { stored.data.to_string() },
            withheld: stored.withheld.each_ref().map(|periods| periods.iter().cloned().collect()),
            losses: Vec::new(),
        }
    }
}

impl TryFrom<Notes> for StoredNotes {
    type Error = Error;

    fn try_from(notes: Notes) -> Result<Self> {
        let json = if notes.json.is_empty() { "null" } else { &notes.json };
        let data = serde_json::from_str(json)
            .map_err(|cause| Error::Invalid(format!("a store's notes must be JSON: {cause}")))?;
        let runs = |runs: Vec<Range<i32>>| runs.into_iter().filter(|run| !run.is_empty()).collect();
        Ok(Self { data, withheld: notes.withheld.map(runs) })
    }
}

/// Which users a store of a sample keeps. Writers that disagreed on this would mix two samples.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct SampleRecord {
    /// The version of the hash that picks the users.
    pub hash_version: u32,
    /// The largest hash that is kept.
    pub threshold: u64,
}

impl From<Sample> for SampleRecord {
    fn from(sample: Sample) -> Self {
        Self { hash_version: Sample::HASH_VERSION, threshold: sample.threshold() }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    pub structure: Structure,
    /// Of the dictionary's hash. It also tells this store from an earlier one in its place.
    pub seed: u64,
    /// The integers that stand for themselves, once the first users have been seen.
    pub direct: Option<Range<u64>>,
    /// Only a store of a sample has this. Its dictionary holds hashes, and it has no direct range.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sample: Option<SampleRecord>,
    /// The dictionary indexes that have been handed out.
    pub numbered: u32,
    /// Those of them that a [rollback](crate::recovery) has made void.
    #[serde(default, skip_serializing_if = "is_default")]
    pub void: RangeSet<u32>,
    /// How much of a dictionary of format 1 is still to be moved.
    #[serde(default)]
    pub migration: Migration,
    #[serde(default, skip_serializing_if = "is_default")]
    pub doubts: Doubts,
    /// Goes up whenever a writer begins to recover from a rollback.
    #[serde(default, skip_serializing_if = "is_default")]
    pub recoveries: u64,
    /// Goes up with each change that a query must not straddle.
    pub revision: u64,
    #[serde(default, skip_serializing_if = "Erasures::is_unused")]
    pub erasures: Erasures,
    has_ever: bool,
    tracks: [Track; 4],
    pub notes: StoredNotes,
}

/// The periods of one unit.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Track {
    pub recorded: RangeSet<i32>,
    /// Those that have an index. Any before the horizon are yet to be folded into the earlier sets.
    pub indexed: RangeSet<i32>,
    /// Those that were folded in, and are yet to be deleted.
    pub folded: RangeSet<i32>,
    /// Those that had lost data when they were folded in.
    pub lost: RangeSet<i32>,
    pub horizon: Option<i32>,
    has_earlier: bool,
}

impl Track {
    pub fn dropped(&self) -> Range<i32> {
        i32::MIN..self.horizon.unwrap_or(i32::MIN)
    }
}

/// The range that holds only a period's index.
pub fn index_range(period: Period) -> Range<i32> {
    period.index.min(i32::MAX - 1)..period.index.saturating_add(1)
}

pub fn periods(unit: Unit, indexes: &RangeSet<i32>) -> impl Iterator<Item = Period> {
    indexes.iter().cloned().flatten().map(move |index| Period { unit, index })
}

impl Header {
    pub fn new(structure: Structure, seed: u64, sample: Option<SampleRecord>) -> Self {
        Self {
            format: FORMAT,
            structure,
            seed,
            direct: None,
            sample,
            numbered: 0,
            void: RangeSet::new(),
            migration: Migration::Done,
            doubts: Doubts::default(),
            recoveries: 0,
            revision: 0,
            erasures: Erasures::default(),
            has_ever: false,
            tracks: Default::default(),
            notes: StoredNotes::default(),
        }
    }

    pub fn load(space: &dyn Space) -> Result<Option<Self>> {
        let Some(header) = space.load::<serde_json::Value>(&[HEADER])?.pop().flatten() else {
            return Ok(None);
        };
        match &header["format"] {
            format if *format == FORMAT || *format == 1 => {
                Option::deserialize(&header).map_err(|cause| space.error(cause))
            }
            format => Err(space.error(format_args!("store format {format} needs another release"))),
        }
    }

    /// The resolved id of dictionary index 0. Every id below it is a user's own integer.
    pub fn first_numbered(&self) -> u64 {
        self.direct.as_ref().map_or(0, |direct| direct.end)
    }

    pub fn track(&self, unit: Unit) -> &Track {
        &self.tracks[unit as usize]
    }

    pub fn track_mut(&mut self, unit: Unit) -> &mut Track {
        &mut self.tracks[unit as usize]
    }

    pub fn horizons(&self) -> [Option<i32>; 4] {
        self.tracks.each_ref().map(|track| track.horizon)
    }

    pub fn is_dropped(&self, period: Period) -> bool {
        self.track(period.unit).dropped().contains(&period.index)
    }

    /// The set that takes a key's writes.
    pub fn destination(&self, key: &Key) -> Key {
        match key {
            Key::Period(subject, period) if self.is_dropped(*period) => {
                Key::Earlier(subject.clone(), period.unit)
            }
            _ => key.clone(),
        }
    }

    /// Whether a set is whole, so long as what is listed is there.
    pub fn is_intact(&self, key: &Key) -> bool {
        match Shelf::of(key).0 {
            _ if self.doubts(key) => false,
            Shelf::Period(Period { unit, index }) => {
                self.track(unit).recorded.contains(&index)
                    && !self.notes.withheld[unit as usize].contains(&index)
            }
            Shelf::Earlier(unit) => {
                let track = self.track(unit);
                let doubts = [&track.indexed, &track.lost, &self.notes.withheld[unit as usize]];
                !doubts.iter().any(|periods| periods.overlaps(&track.dropped()))
            }
            Shelf::Ever => true,
        }
    }

    pub fn lists(&self, shelf: Shelf) -> bool {
        match shelf {
            Shelf::Period(period) => self.track(period.unit).indexed.contains(&period.index),
            Shelf::Earlier(unit) => self.track(unit).has_earlier,
            Shelf::Ever => self.has_ever,
        }
    }

    pub fn list(&mut self, shelf: Shelf) {
        match shelf {
            // It was dropped while being written, and its writer will turn to the earlier sets.
            Shelf::Period(period) if self.is_dropped(period) && !self.lists(shelf) => {
                self.track_mut(period.unit).folded.insert(index_range(period));
            }
            Shelf::Period(period) => {
                self.track_mut(period.unit).indexed.insert(index_range(period))
            }
            Shelf::Earlier(unit) => self.track_mut(unit).has_earlier = true,
            Shelf::Ever => self.has_ever = true,
        }
    }

    /// Every shelf that has an index.
    pub fn shelves(&self) -> Vec<Shelf> {
        let periods = Unit::ALL.iter().flat_map(|&unit| periods(unit, &self.track(unit).indexed));
        let lasting = Unit::ALL.map(Shelf::Earlier).into_iter().chain([Shelf::Ever]);
        periods.map(Shelf::Period).chain(lasting.filter(|&shelf| self.lists(shelf))).collect()
    }

    /// Each shelf's index, or `None` if that is lost.
    pub fn indexes(&self, space: &dyn Space, shelves: &[Shelf]) -> Result<Vec<Option<Index>>> {
        let paths = Vec::from_iter(shelves.iter().map(|shelf| shelf.index_path()));
        let indexes = space.load(&Vec::from_iter(paths.iter().map(String::as_str)))?;
        let or_new = |(index, &shelf): (Option<Index>, _)| {
            index.or_else(|| (!self.lists(shelf)).then(Index::new))
        };
        Ok(indexes.into_iter().zip(shelves).map(or_new).collect())
    }
}

/// The sets that share an index.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shelf {
    Period(Period),
    Earlier(Unit),
    /// The sets that belong to no period.
    Ever,
}

/// The parts that each subject on a shelf has a chunk for.
pub type Index = BTreeMap<String, RangeSet<u64>>;

impl Shelf {
    /// A set's shelf, and its name in that shelf's index.
    pub fn of(key: &Key) -> (Self, String) {
        let (shelf, subject) = match key {
            Key::Period(subject, period) => (Self::Period(*period), subject),
            Key::Earlier(subject, unit) => (Self::Earlier(*unit), subject),
            Key::Known => return (Self::Ever, "known".into()),
            Key::Seen => return (Self::Ever, "seen".into()),
        };
        let name = match subject {
            Subject::Active => "active".into(),
            Subject::Signup => "signup".into(),
            Subject::Event(event) => format!("event:{}", escape(event)),
            Subject::Segment { column, value } => {
                format!("segment:{}:{}", escape(column), escape(value))
            }
        };
        (shelf, name)
    }

    /// The length of its periods, if it has any.
    pub fn unit(self) -> Option<Unit> {
        match self {
            Self::Period(Period { unit, .. }) | Self::Earlier(unit) => Some(unit),
            Self::Ever => None,
        }
    }

    /// The set that has this name in its index.
    pub fn key(self, name: &str) -> Key {
        let text = |escaped| percent_decode_str(escaped).decode_utf8_lossy().into_owned();
        let subject = match Vec::from_iter(name.split(':'))[..] {
            ["signup"] => Subject::Signup,
            ["event", event] => Subject::Event(text(event)),
            ["segment", column, value] => {
                Subject::Segment { column: text(column), value: text(value) }
            }
            _ => Subject::Active,
        };
        match self {
            Self::Period(period) => Key::Period(subject, period),
            Self::Earlier(unit) => Key::Earlier(subject, unit),
            Self::Ever if name == "known" => Key::Known,
            Self::Ever => Key::Seen,
        }
    }

    /// The path of a set's chunks.
    pub fn path(self, name: &str) -> String {
        match self {
            Self::Period(Period { unit, index }) => format!("{name}:{unit}:{index}"),
            Self::Earlier(unit) => format!("{name}:{unit}:earlier"),
            Self::Ever => format!("{name}:ever"),
        }
    }

    /// The shelf and the set's name in a path, if it is that of a chunk.
    pub fn of_chunk(path: &str) -> Option<(Self, &str)> {
        let (rest, last) = path.rsplit_once(':')?;
        let (shelf, name) = match last {
            "ever" => (Self::Ever, rest),
            _ => {
                let (name, unit) = rest.rsplit_once(':')?;
                let unit = unit.parse().ok()?;
                match last {
                    "earlier" => (Self::Earlier(unit), name),
                    index => (Self::Period(Period { unit, index: index.parse().ok()? }), name),
                }
            }
        };
        (Self::of(&shelf.key(name)).1 == name).then_some((shelf, name))
    }

    pub fn index_path(self) -> String {
        self.path("index")
    }
}

/// Users' text as part of a name: all but letters, digits and `-._` is percent-encoded.
pub fn escape(text: &str) -> impl fmt::Display {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(text, RESERVED)
}
