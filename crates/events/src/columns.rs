//! Which columns hold the user and the time.

use crate::{Event, Options, error::excerpt};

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

/// The most column names that a message lists.
const LISTED: usize = 30;

#[derive(Debug, Clone)]
pub struct Columns {
    pub user: usize,
    pub time: usize,
    pub event: Option<usize>,
    pub segments: Vec<usize>,
}

/// Why a row will not do as the header.
pub struct Unfit {
    /// How many of the two columns it has at least one candidate for.
    pub found: usize,
    pub problem: String,
}

impl Columns {
    pub fn find(names: &[String], options: &Options) -> Result<Self, Unfit> {
        let users = candidates(names, options.user.as_deref(), USER_NAMES);
        let times = candidates(names, options.time.as_deref(), TIME_NAMES);
        let label = |given: Option<&str>, role| match candidates(names, given, EVENT_NAMES)[..] {
            [] if given.is_none() => Ok(None),
            [column] => Ok(Some(column)),
            ref others => Err(Unfit { found: 3, problem: explain(names, others, role, given) }),
        };
        let with_labels = |user, time| {
            let event = match &options.event {
                Event::Unread => None,
                Event::Usual => label(None, "event")?,
                Event::Column(name) => label(Some(name), "event")?,
            };
            let segments =
                options.segments.iter().filter_map(|name| label(Some(name), "by").transpose());
            Ok(Self { user, time, event, segments: segments.collect::<Result<_, _>>()? })
        };
        let problem = match (&users[..], &times[..]) {
            (&[user], _) if options.only_users => return with_labels(user, user),
            (&[user], &[time]) if user != time => return with_labels(user, time),
            ([_], [_]) => "the user and the time are the same column".into(),
            ([_], _) => explain(names, &times, "time", options.time.as_deref()),
            _ => explain(names, &users, "user", options.user.as_deref()),
        };
        Err(Unfit { found: users.len().min(1) + times.len().min(1), problem })
    }
}

fn candidates(names: &[String], given: Option<&str>, usual: &[&str]) -> Vec<usize> {
    let matching =
        |fits: &dyn Fn(&str) -> bool| Vec::from_iter((0..names.len()).filter(|&i| fits(&names[i])));
    match given {
        None => matching(&|name| usual.contains(&&*simplified(name))),
        Some(given) if names.iter().any(|name| name == given) => matching(&|name| name == given),
        Some(given) => matching(&|name| !name.is_empty() && simplified(name) == simplified(given)),
    }
}

fn simplified(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn explain(names: &[String], candidates: &[usize], role: &str, given: Option<&str>) -> String {
    let list = |columns: &[usize]| {
        let shown =
            columns.iter().take(LISTED).map(|&i| format!("\"{}\"", excerpt(names[i].as_bytes())));
        Vec::from_iter(shown).join(", ") + if columns.len() > LISTED { ", …" } else { "" }
    };
    let all = list(&Vec::from_iter(0..names.len()));
    match (candidates, given) {
        ([], None) => format!("no column looks like the {role}: name one of {all} with --{role}"),
        ([], Some(given)) => {
            format!("there is no column {given:?}: name one of {all} with --{role}")
        }
        (_, None) => format!(
            "several columns could be the {role}: name one of {} with --{role}",
            list(candidates)
        ),
        (_, Some(given)) => format!("several columns are called {given:?}: rename all but one"),
    }
}
