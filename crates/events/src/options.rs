//! What a caller can say about how a log is to be read.

use std::str::FromStr;

use cohortkit_core::Error;
use jiff::tz::TimeZone;

use crate::Chosen;

/// How to find the user and the time in each row.
///
/// A column is given by its name, its dotted path in nested data, or its number from 1.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// The column of user ids. By default, the one with a usual name.
    pub user: Option<String>,
    /// The column of times, or `DATE+TIME` for two columns. By default, the one with a usual name.
    pub time: Option<String>,
    /// A `strptime` format, for times whose form is unusual or has several readings.
    pub time_format: Option<String>,
    /// The zone of times that have no offset. By default they stay wall-clock readings, which a
    /// calendar takes to be in its own zone. A date with no time of day always stays as it is.
    pub input_zone: Option<Zone>,
    /// The calendar's zone. Its abbreviations, such as `EST`, are read, as are those of `input_zone`.
    pub calendar_zone: Option<Zone>,
    /// Whether events are counted by hour, so that a source of dates alone is an error.
    pub needs_hours: bool,
    /// The column of event names, if they are wanted.
    pub event: Event,
    /// Further columns to read as text.
    pub segments: Vec<String>,
    /// Whether this is a list of users, with no times. Batches then have none.
    pub only_users: bool,
    /// The sheet of a workbook. By default, the one that has the columns.
    pub sheet: Option<String>,
    /// Whether to count a [`BadRow`](crate::BadRow) and go on, instead of failing.
    pub skip_bad_rows: bool,
    /// How text is written.
    pub dialect: Dialect,
    /// The columns of the events that these will join. They decide what is not named above.
    pub earlier: Earlier,
    /// What messages put before `user` and `time` to name a flag: `signup-` gives `--signup-user`.
    pub flag_prefix: &'static str,
}

/// Where to find each event's name.
#[derive(Debug, Clone, Default)]
pub enum Event {
    /// Nowhere: names are not wanted.
    #[default]
    Unread,
    /// In the column with a usual name, if there is one.
    Usual,
    /// In this column.
    Column(String),
}

/// What is known of the columns that earlier events were read from. Ids from two different columns
/// would make each person count as two users.
#[derive(Debug, Clone, Default)]
pub enum Earlier {
    /// There are no earlier events.
    #[default]
    Nothing,
    /// They were read from these columns.
    Known {
        /// The columns.
        columns: Chosen,
        /// What messages call the earlier events, such as `the store`.
        origin: String,
    },
    /// Their columns were not recorded. Where an export has both a logged-in user's id and an id
    /// for every person, either may have been used, so the column must be named.
    Unknown,
    /// The same, but the logged-in user's id is taken without asking.
    AssumeLoginIds,
}

/// How a text file is written, where its content does not show that.
#[derive(Debug, Clone, Copy, Default)]
pub struct Dialect {
    /// What separates a table's fields. By default, whichever usual one gives a header.
    pub delimiter: Option<Delimiter>,
    /// What double quotes mean in a table. By default they enclose fields, but a pair that seems
    /// to enclose whole rows is an error.
    pub quote: Option<Quote>,
    /// By default UTF-8. A byte-order mark overrides it.
    pub encoding: Option<Encoding>,
}

/// One ASCII character that separates fields. A space stands for any run of spaces.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Delimiter(pub(crate) u8);

impl FromStr for Delimiter {
    type Err = Error;

    /// Reads the character itself, `tab`, `\t` or `space`.
    fn from_str(text: &str) -> Result<Self, Error> {
        match text.as_bytes() {
            b"tab" | b"\\t" => Ok(Self(b'\t')),
            b"space" => Ok(Self(b' ')),
            &[byte] if !b"\"\r\n\0".contains(&byte) => Ok(Self(byte)),
            _ => Err(Error::Invalid("expected tab, or one ASCII character but a quote".into())),
        }
    }
}

/// What double quotes mean in a table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quote {
    /// They enclose a field, whatever it holds.
    Double,
    /// They are text like any other.
    None,
}

impl FromStr for Quote {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text {
            "double" | "\"" => Ok(Self::Double),
            "none" => Ok(Self::None),
            _ => Err(Error::Invalid("expected none or double".into())),
        }
    }
}

/// A text encoding.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Encoding(pub(crate) &'static encoding_rs::Encoding);

impl FromStr for Encoding {
    type Err = Error;

    /// Reads a label of the WHATWG Encoding Standard.
    fn from_str(label: &str) -> Result<Self, Error> {
        let expected = "expected an encoding's label, such as windows-1252, shift_jis or utf-16le";
        let encoding = encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
        encoding.map(Self).ok_or_else(|| Error::Invalid(expected.into()))
    }
}

/// A time zone.
#[derive(Debug, Clone)]
pub struct Zone(pub(crate) TimeZone);

impl FromStr for Zone {
    type Err = Error;

    /// Reads an IANA name.
    fn from_str(name: &str) -> Result<Self, Error> {
        match TimeZone::get(name) {
            Ok(zone) if !zone.is_unknown() => Ok(Self(zone)),
            _ => Err(Error::Invalid("expected an IANA name, such as Europe/Paris or UTC".into())),
        }
    }
}
