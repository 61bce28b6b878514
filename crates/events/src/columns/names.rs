//! The names that columns usually have, and those of well-known products' exports.
//!
//! Names here are [`simplified`]: in lower case, with nothing but letters and digits.

/// Names of the user's column. Those in one group are taken to hold the same ids.
const USERS: &[&[&str]] = &[
    &["user", "userid", "uid"],
    &["useruuid"],
    &["userpseudoid"],
    &["distinctid"],
    &["customer", "customerid"],
    &["clientid"],
    &["memberid"],
    &["playerid"],
    &["personid"],
    &["visitorid"],
    &["accountid"],
];

/// Names of a column of dates, which may have a column of [`CLOCKS`] beside it.
pub const DATES: &[&str] =
    &["date", "day", "eventdate", "activitydate", "invoicedate", "orderdate"];

/// Names of a column that may hold either whole times or times of day.
pub const CLOCKS: &[&str] = &["time", "eventtime"];

/// Names of a column of whole times.
const TIMESTAMPS: &[&str] =
    &["timestamp", "ts", "datetime", "eventtimestamp", "eventts", "occurredat", ROW_CREATION];

/// This column often dates something other than the event, such as the user's account.
pub const ROW_CREATION: &str = "createdat";

const EVENTS: &[&str] = &["event", "eventname", "eventtype", "action"];

/// What a column is read for.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    User,
    Time,
    Event,
    Segment,
}

impl Role {
    /// What messages call it. Except for a segment, that is also the name of its flag.
    pub fn word(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Time => "time",
            Self::Event => "event",
            Self::Segment => "segment",
        }
    }

    /// Whether a simplified name is a usual one for this role.
    pub fn is_usual(self, name: &str) -> bool {
        match self {
            Self::User => user_group(name).is_some(),
            Self::Time => [DATES, CLOCKS, TIMESTAMPS].iter().any(|names| names.contains(&name)),
            Self::Event => EVENTS.contains(&name),
            Self::Segment => false,
        }
    }
}

/// A product's export, which is known by its columns.
pub struct Export {
    /// It has all of these.
    required: &'static [&'static str],
    /// It has one of these too, unless the list is empty.
    signs: &'static [&'static str],
    /// The product's own id for a person, which joins their events from before and after login.
    pub person: Option<&'static str>,
    /// The id that the application gave.
    pub user: &'static str,
    pub time: &'static str,
    pub event: &'static str,
    /// Whether its times are in UTC without saying so.
    pub in_utc: bool,
}

const GA4: Export = Export {
    required: &["userpseudoid", "eventtimestamp"],
    signs: &[],
    person: None,
    user: "userpseudoid",
    time: "eventtimestamp",
    event: "eventname",
    in_utc: false,
};

const AMPLITUDE: Export = Export {
    required: &["amplitudeid", "eventtime"],
    signs: &[],
    person: Some("amplitudeid"),
    user: "userid",
    time: "eventtime",
    event: "eventtype",
    in_utc: true,
};

const POSTHOG: Export = Export {
    required: &["distinctid", "timestamp"],
    signs: &["uuid", "elementschain", "teamid"],
    person: Some("personid"),
    user: "distinctid",
    time: "timestamp",
    event: "event",
    in_utc: true,
};

const MIXPANEL: Export = Export {
    required: &["propertiesdistinctid", "propertiestime"],
    signs: &[],
    person: None,
    user: "propertiesdistinctid",
    time: "propertiestime",
    event: "event",
    in_utc: false,
};

const MIXPANEL_TABLE: Export = Export {
    required: &["distinctid", "time"],
    signs: &["insertid"],
    user: "distinctid",
    time: "time",
    ..MIXPANEL
};

const SEGMENT: Export = Export {
    required: &["anonymousid", "timestamp"],
    signs: &["messageid", "receivedat", "originaltimestamp"],
    person: None,
    user: "userid",
    time: "timestamp",
    event: "event",
    in_utc: true,
};

/// Segment leaves this field out of an anonymous event, so the first records may all lack it.
const SEGMENT_USER_FIELD: &str = "userId";

/// PostHog comes before Mixpanel, since its properties may have Mixpanel's names among them.
const EXPORTS: &[Export] = &[GA4, AMPLITUDE, POSTHOG, MIXPANEL, MIXPANEL_TABLE, SEGMENT];

impl Export {
    /// The export that has these simplified names, if one does.
    pub fn recognize(names: &[String]) -> Option<&'static Self> {
        let has = |wanted: &&str| names.iter().any(|name| name == wanted);
        EXPORTS.iter().find(|export| {
            export.required.iter().all(has)
                && (export.signs.is_empty() || export.signs.iter().any(has))
        })
    }

    /// The exact name of the user's field, if records may leave that out.
    pub fn optional_user_field(&self) -> Option<&'static str> {
        (self.required == SEGMENT.required).then_some(SEGMENT_USER_FIELD)
    }
}

/// A name in lower case, with nothing but its letters and digits.
pub fn simplified(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The last part of a dotted path, simplified.
pub fn innermost(path: &str) -> String {
    simplified(path.rsplit('.').next().unwrap_or(path))
}

/// Whether two columns are spellings of one id, as `user_id` and `context.uid` are.
pub fn name_the_same_user(a: &str, b: &str) -> bool {
    let group = |name| user_group(&simplified(name)).or_else(|| user_group(&innermost(name)));
    group(a).is_some() && group(a) == group(b)
}

fn user_group(name: &str) -> Option<usize> {
    USERS.iter().position(|group| group.contains(&name))
}
