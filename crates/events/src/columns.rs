//! Which columns hold the user, the time and the labels.

use crate::{Chosen, Event, Options, error::excerpt};

/// Usual names, in lower case and with nothing but letters and digits.
const USER_NAMES: &[&str] = &[
    "user",
    "userid",
    "uid",
    "useruuid",
    "userpseudoid",
    "distinctid",
    "customer",
    "customerid",
    "clientid",
    "memberid",
    "playerid",
    "personid",
    "visitorid",
    "accountid",
];
const TIME_NAMES: &[&str] = &[
    "time",
    "timestamp",
    "ts",
    "date",
    "datetime",
    "day",
    "eventtime",
    "eventtimestamp",
    "eventdate",
    "eventts",
    "createdat",
    "occurredat",
    "activitydate",
    "invoicedate",
    "orderdate",
];

const EVENT_NAMES: &[&str] = &["event", "eventname", "eventtype", "action"];

/// A product's export, in which more than one column has a usual name.
struct Export {
    /// The user, the time and the event.
    columns: [&'static str; 3],
    /// Columns that give it away, if any is needed besides those.
    signs: &'static [&'static str],
    /// Whether its times are in UTC without saying so.
    in_utc: bool,
}

/// GA4, Amplitude, Mixpanel (nested, then flat) and PostHog.
const EXPORTS: &[Export] = &[
    Export { columns: ["userpseudoid", "eventtimestamp", "eventname"], signs: &[], in_utc: false },
    Export { columns: ["userid", "eventtime", "eventtype"], signs: &["amplitudeid"], in_utc: true },
    Export {
        columns: ["propertiesdistinctid", "propertiestime", "event"],
        signs: &[],
        in_utc: false,
    },
    Export { columns: ["distinctid", "time", "event"], signs: &["insertid"], in_utc: false },
    Export {
        columns: ["distinctid", "timestamp", "event"],
        signs: &["uuid", "elementschain", "teamid"],
        in_utc: false,
    },
];

/// The most column names that a message lists.
const LISTED: usize = 30;

#[derive(Debug, Clone, Default)]
pub struct Columns {
    /// Of every column. The other fields index this.
    pub names: Vec<String>,
    pub user: usize,
    pub time: Option<usize>,
    pub event: Option<usize>,
    pub segments: Vec<usize>,
    /// Whether a time with no offset is in UTC.
    pub in_utc: bool,
    /// Columns that were asked for and may yet turn up, each with what to say if it does not.
    pub awaited: Vec<(usize, String)>,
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
    pub fn find(names: Vec<String>, kind: Names, options: &Options) -> Result<Self, Unfit> {
        let finder = Finder::new(&names, kind);
        let (user, time) = (options.user.as_deref(), options.time.as_deref());
        let users = finder.candidates(user, USER_NAMES, 0);
        let times = finder.candidates(time, TIME_NAMES, 1);
        let found = users.len().min(1) + times.len().min(1);

        let mut awaited = Vec::new();
        let mut only = |candidates: &[usize], role: &str, given: Option<&str>| {
            let problem = || finder.explain(candidates, role, given);
            match (candidates, given) {
                (&[column], _) => Ok(column),
                ([], Some(given)) if kind == Names::Sample && role != "time" => {
                    let known = awaited.iter().position(|(name, _)| name == given);
                    Ok(names.len()
                        + known.unwrap_or_else(|| {
                            awaited.push((given.to_owned(), problem()));
                            awaited.len() - 1
                        }))
                }
                _ => Err(Unfit { found, problem: problem() }),
            }
        };
        let user = only(&users, "user", user)?;
        let time = (!options.only_users).then(|| only(&times, "time", time)).transpose()?;
        if time == Some(user) {
            return Err(Unfit {
                found,
                problem: "the user and the time are the same column".into(),
            });
        }
        let event = match &options.event {
            Event::Unread => None,
            Event::Usual => {
                let events = finder.candidates(None, EVENT_NAMES, 2);
                (!events.is_empty()).then(|| only(&events, "event", None)).transpose()?
            }
            Event::Column(name) => Some(only(&finder.called(name), "event", Some(name))?),
        };
        let segments =
            options.segments.iter().map(|name| only(&finder.called(name), "", Some(name)));
        let segments = segments.collect::<Result<_, _>>()?;

        let in_utc = finder.export.is_some_and(|export| export.in_utc);
        let mut columns = Self { names, user, time, event, segments, in_utc, awaited: Vec::new() };
        for (name, problem) in awaited {
            columns.awaited.push((columns.names.len(), problem));
            columns.names.push(name);
        }
        Ok(columns)
    }

    /// Fails if the user is only a guess at an inner field. Where few records have been seen, they
    /// may be anonymous ones, and the guess something else's id.
    pub fn require_sure_user(&self, options: &Options) -> Result<(), String> {
        let name = &self.names[self.user];
        let is_sure =
            ["userid", "uid", "distinctid"].iter().any(|end| simplified(name).ends_with(end));
        match options.user.is_some() || is_sure || is_usual_user(name) {
            true => Ok(()),
            false => Err(format!(
                "\"{}\" may or may not be the user: name the field with --user",
                excerpt(name.as_bytes())
            )),
        }
    }

    /// The event's column, then the segments'.
    pub fn labels(&self) -> impl Iterator<Item = usize> {
        self.event.iter().chain(&self.segments).copied()
    }

    /// Every column that is read. One may come twice.
    pub fn used(&self) -> impl Iterator<Item = usize> {
        [self.user].into_iter().chain(self.time).chain(self.labels())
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
    USER_NAMES.contains(&&*simplified(name))
}

struct Finder<'a> {
    names: &'a [String],
    simplified: Vec<String>,
    kind: Names,
    export: Option<&'static Export>,
}

impl<'a> Finder<'a> {
    fn new(names: &'a [String], kind: Names) -> Self {
        let simplified = Vec::from_iter(names.iter().map(|name| simplified(name)));
        let has = |wanted: &&str| simplified.iter().any(|name| name == wanted);
        let export = EXPORTS.iter().find(|Export { columns, signs, .. }| {
            columns[..2].iter().all(has) && (signs.is_empty() || signs.iter().any(has))
        });
        Self { names, simplified, kind, export }
    }

    /// The columns that fit the first of `tests` that any fits.
    fn best(&self, tests: &[&dyn Fn(usize) -> bool]) -> Vec<usize> {
        let fitting = |fits: &&dyn Fn(usize) -> bool| {
            Vec::from_iter((0..self.names.len()).filter(|&i| fits(i)))
        };
        tests.iter().map(fitting).find(|columns| !columns.is_empty()).unwrap_or_default()
    }

    fn called(&self, given: &str) -> Vec<usize> {
        let plain = simplified(given);
        match number(given).filter(|_| self.kind == Names::Header) {
            Some(column) => self.best(&[&|i| i == column, &|i| self.names[i] == given]),
            None => self.best(&[&|i| self.names[i] == given, &|i| {
                !plain.is_empty() && self.simplified[i] == plain
            }]),
        }
    }

    /// `role` is the position in [`Export::columns`].
    fn candidates(&self, given: Option<&str>, usual: &[&str], role: usize) -> Vec<usize> {
        let innermost = |i: usize| self.names[i].rsplit_once('.').map(|(_, last)| simplified(last));
        match given {
            Some(given) => self.called(given),
            None => self.best(&[
                &|i| self.export.is_some_and(|export| self.simplified[i] == export.columns[role]),
                &|i| usual.contains(&&*self.simplified[i]),
                &|i| innermost(i).is_some_and(|name| usual.contains(&&*name)),
            ]),
        }
    }

    /// `role` is also its flag, and is empty for a segment.
    fn explain(&self, candidates: &[usize], role: &str, given: Option<&str>) -> String {
        let choose = |columns: &[usize]| {
            let quoted = |&i: &usize| format!("\"{}\"", excerpt(self.names[i].as_bytes()));
            let list = Vec::from_iter(columns.iter().take(LISTED).map(quoted)).join(", ");
            let more = if columns.len() > LISTED { ", …" } else { "" };
            let flag = if role.is_empty() { "" } else { " with --" };
            format!("name one of {list}{more}{flag}{role}")
        };
        let all = self.best(&[&|i| !self.names[i].is_empty()]);
        match (candidates, given) {
            ([], Some(given)) if all.is_empty() => {
                format!(
                    "there is no column {given:?}: give a number from 1 to {}",
                    self.names.len()
                )
            }
            ([], Some(given)) => format!("there is no column {given:?}: {}", choose(&all)),
            ([], None) => format!("no column looks like the {role}: {}", choose(&all)),
            (_, None) => format!("several columns could be the {role}: {}", choose(candidates)),
            (_, Some(given)) => {
                format!("several columns are called {given:?}: give its exact name, or its number")
            }
        }
    }
}

fn simplified(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
