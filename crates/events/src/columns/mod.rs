//! Which columns hold the user, the time and the labels.

mod finder;
mod names;

use finder::Finder;
use names::{Role, simplified};

use crate::{Chosen, Options, error::excerpt};

/// A source's columns, and which of them are read.
#[derive(Debug, Clone, Default)]
pub struct Columns {
    /// The name of every column. The other fields index this list. It begins with the source's own
    /// columns, and goes on with those that are derived or awaited.
    pub names: Vec<String>,
    /// How many columns are the source's own.
    pub width: usize,
    pub user: usize,
    pub time: Option<usize>,
    pub event: Option<usize>,
    pub segments: Vec<usize>,
    /// The columns that are read but that the source does not hold. Each comes after its inputs.
    pub derived: Vec<(usize, Derived)>,
    /// Whether a time with no offset is in UTC.
    pub in_utc: bool,
    /// Whether they are those of a workbook's sheet.
    pub in_workbook: bool,
    /// Columns that were asked for and may yet turn up, each with what to say if it does not.
    pub awaited: Vec<(usize, String)>,
}

/// Where the values of a column come from, if the source does not hold them as a column.
#[derive(Debug, Clone)]
pub enum Derived {
    /// The same text in every row: that of a `key=value` folder, or blank for an absent column.
    Constant(String),
    /// A field of the JSON object that a column holds.
    Inside { column: usize, path: Vec<String> },
    /// A date and a time of day, with a space between them.
    Joined { date: usize, clock: usize },
}

/// What is wanted of a source.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub options: &'a Options,
    /// The keys and values of the `key=value` folders that it is in.
    pub folders: &'a [(String, String)],
    /// Whether it may lack a segment's column, since other sources of its log may have that.
    pub is_one_of_many: bool,
}

impl<'a> From<&'a Options> for Request<'a> {
    fn from(options: &'a Options) -> Self {
        Self { options, folders: &[], is_one_of_many: false }
    }
}

/// Why some names will not do.
pub struct Unfit {
    /// How near they came: 2 if there are candidates for both the user and the time.
    pub found: usize,
    pub problem: String,
}

/// What a list of names is.
#[derive(Clone, Copy, PartialEq)]
pub enum Names {
    /// All the columns, in order.
    Header,
    /// The fields of the first records. Later ones may have more.
    Sample,
}

impl Columns {
    /// Chooses among the columns of a source.
    pub fn find(names: Vec<String>, kind: Names, request: Request) -> Result<Self, Unfit> {
        let finder = Finder::new(names, kind, request);
        let found = finder.nearness();
        finder.choose().map_err(|problem| Unfit { found, problem })
    }

    /// Adds a derived column, and returns its position.
    pub fn derive(&mut self, name: String, derived: Derived) -> usize {
        let column = self.names.len();
        self.names.push(name);
        self.derived.push((column, derived));
        column
    }

    /// Whether the user's column is more than a guess at an inner field. Where few records have been
    /// seen, they may be anonymous ones, and the guess something else's id.
    pub fn has_sure_user(&self) -> bool {
        let name = &self.names[self.user];
        let ends_as_user = |end: &&str| simplified(name).ends_with(end);
        !name.contains('.')
            || is_usual_user(name)
            || ["userid", "uid", "distinctid"].iter().any(ends_as_user)
    }

    /// Fails unless the user's column is sure, or was named.
    pub fn require_sure_user(&self, options: &Options) -> Result<(), String> {
        if options.user.is_some() || self.has_sure_user() {
            return Ok(());
        }
        let name = excerpt(self.names[self.user].as_bytes());
        Err(format!("\"{name}\" may or may not be the user: name the field with --user"))
    }

    /// The event's column, then the segments'.
    pub fn labels(&self) -> impl Iterator<Item = usize> {
        self.event.iter().chain(&self.segments).copied()
    }

    /// Every column that must be read from the source. One may come twice.
    pub fn used(&self) -> impl Iterator<Item = usize> {
        let inputs = self.derived.iter().flat_map(|(_, derived)| match *derived {
            Derived::Constant(_) => [None, None],
            Derived::Inside { column, .. } => [Some(column), None],
            Derived::Joined { date, clock } => [Some(date), Some(clock)],
        });
        let wanted = [self.user].into_iter().chain(self.time).chain(self.labels());
        wanted.chain(inputs.flatten()).filter(|&column| self.derived_position(column).is_none())
    }

    /// The source's own column that has the time, or has its date if two columns are joined.
    pub fn first_time_column(&self) -> Option<usize> {
        let time = self.time?;
        let column = match self.derived_position(time).map(|position| &self.derived[position].1) {
            Some(&Derived::Joined { date, .. }) => date,
            _ => time,
        };
        (column < self.width).then_some(column)
    }

    /// A column's position in [`derived`](Self::derived), if it is there.
    pub fn derived_position(&self, column: usize) -> Option<usize> {
        self.derived.iter().position(|(derived, _)| *derived == column)
    }

    pub fn chosen(&self) -> Chosen {
        let name = |column: usize| match &*self.names[column] {
            "" => format!("column {}", column + 1),
            name => name.into(),
        };
        Chosen { user: name(self.user), time: self.time.map(name), event: self.event.map(name) }
    }
}

/// The column, from 0, if one is given by its number.
pub fn number(given: &str) -> Option<usize> {
    given.parse::<usize>().ok()?.checked_sub(1)
}

pub fn is_usual_user(name: &str) -> bool {
    Role::User.is_usual(&simplified(name))
}
