//! Conditions on segment values and events, and how they are written.

use std::{fmt, str::FromStr};

use cohortkit_core::{Error, Result, Subject};

use crate::subjects::labelled;

/// A column's name that ends with one of these is taken for the start of an operator, such as `>=`.
const OPERATOR_CHARACTERS: [char; 12] =
    ['<', '>', '~', '^', '*', '$', '|', '&', '!', '+', '-', ':'];

const FORMS: &str = "COLUMN=VALUE, COLUMN!=VALUE, 'COLUMN in A,B' or 'COLUMN not in A,B'";

/// Keeps the users who carried any of some values, or else exactly those whom that leaves out.
///
/// ```
/// use cohortkit_analytics::Filter;
///
/// let filter: Filter = "country not in US,\"Korea, South\"".parse()?;
/// assert_eq!(filter.values, ["US", "Korea, South"]);
/// assert!(filter.is_negated);
/// assert!("age>=30".parse::<Filter>().is_err());
/// # Ok::<(), cohortkit_core::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Filter {
    /// The column, such as `country`.
    pub column: String,
    /// Its values. A blank one is [`BLANK`](crate::BLANK).
    pub values: Vec<String>,
    /// Whether it keeps the users who carried none of them.
    pub is_negated: bool,
}

impl Filter {
    /// The subject of each value.
    pub fn subjects(&self) -> Vec<Subject> {
        self.values.iter().map(|value| labelled(Some(&self.column), value)).collect()
    }

    /// Reads `COLUMN=VALUE` or `COLUMN!=VALUE`, given the text on each side of the `=`.
    fn equality(left: &str, value: &str) -> Result<Self> {
        let left = left.trim();
        let column = left.strip_suffix('!').unwrap_or(left);
        let name = column.trim_end_matches(OPERATOR_CHARACTERS);
        if name != column {
            return Err(unsupported(&format!("{}=", &left[name.len()..])));
        }
        Ok(Self {
            column: column.trim().into(),
            values: vec![value.trim().into()],
            is_negated: column != left,
        })
    }

    /// Reads `COLUMN in A,B` or `COLUMN not in A,B`, if the text has that form.
    fn membership(text: &str) -> Option<Result<Self>> {
        // Changing the case of ASCII letters moves no byte.
        let lower = text.to_ascii_lowercase();
        let operator = lower.find(" in ")?;
        let negated_column = lower[..operator].trim_end().strip_suffix(" not");
        let column = &text[..negated_column.map_or(operator, str::len)];
        Some(parse_list(&text[operator + " in ".len()..]).map(|values| Self {
            column: column.trim().into(),
            values,
            is_negated: negated_column.is_some(),
        }))
    }
}

impl FromStr for Filter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // A column may have " in " in its name, so an `=` decides, unless it is in a quoted value.
        let equality = text.split_once('=').filter(|(left, _)| !left.contains('"'));
        if let Some((left, value)) = equality {
            return Self::equality(left, value);
        }
        Self::membership(text).unwrap_or_else(|| {
            let operator = ["<>", "<", ">", "!~", "~"].into_iter().find(|it| text.contains(it));
            Err(operator.map_or_else(|| Error::Invalid(format!("expected {FORMS}")), unsupported))
        })
    }
}

fn unsupported(operator: &str) -> Error {
    Error::Invalid(format!("the operator {operator} is not supported: use {FORMS}"))
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let [value] = &self.values[..] {
            let operator = if self.is_negated { "!=" } else { "=" };
            return write!(f, "{}{operator}{value}", self.column);
        }
        let operator = if self.is_negated { "not in" } else { "in" };
        let quoted = |value: &String| match value.contains([',', '"', '=']) {
            true => format!("\"{}\"", value.replace('"', "\"\"")),
            false => value.clone(),
        };
        let values = Vec::from_iter(self.values.iter().map(quoted));
        write!(f, "{} {operator} {}", self.column, values.join(","))
    }
}

/// Reads a list of values or names as one CSV record, so that `"a, b",c` has two items.
pub fn parse_list(text: &str) -> Result<Vec<String>> {
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .trim(csv::Trim::All)
        .from_reader(text.trim().as_bytes());
    match &Vec::from_iter(reader.records())[..] {
        [Ok(record)] => Ok(record.iter().map(String::from).collect()),
        _ => Err(Error::Invalid("expected one line of items, with commas between them".into())),
    }
}

/// One or more events, of which any one counts.
///
/// ```
/// use cohortkit_analytics::{Active, AnyOf, Retention};
///
/// let buyers = Active { did: Some("pay".into()), ..Active::default() };
/// let engaged = Retention { return_event: AnyOf::new(["post", "like"]), ..Retention::default() };
/// assert_eq!(engaged.return_event.unwrap().to_string(), "post or like");
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct AnyOf(Vec<String>);

impl AnyOf {
    /// These events, unless there are none.
    pub fn new(names: impl IntoIterator<Item = impl Into<String>>) -> Option<Self> {
        let names = Vec::from_iter(names.into_iter().map(Into::into));
        (!names.is_empty()).then_some(Self(names))
    }

    /// The events' names.
    pub fn names(&self) -> &[String] {
        &self.0
    }

    /// The subject of each event, or with no events, that of any activity.
    pub(crate) fn subjects(events: Option<&Self>) -> Vec<Subject> {
        match events {
            Some(events) => events.0.iter().map(|name| labelled(None, name)).collect(),
            None => vec![Subject::Active],
        }
    }
}

impl<T: Into<String>> From<T> for AnyOf {
    fn from(name: T) -> Self {
        Self(vec![name.into()])
    }
}

impl fmt::Display for AnyOf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join(" or "))
    }
}
