#![doc = include_str!("../README.md")]

mod values;

use cohortkit_analytics::{self as analytics, AnyOf, Date, Filter, Mode, Offset, Order, Question};
use cohortkit_core::Unit;
use values::{Names, Shares, Within};

/// Flags that spell a question.
pub trait Asks: clap::Args {
    /// Its type.
    type Question: Question;

    /// The length of period that it is about, and the question.
    fn question(self) -> (Unit, Self::Question);
}

/// The flags of [`analytics::Retention`].
#[derive(clap::Args)]
#[group(skip)]
pub struct Retention {
    /// hour, day, week or month
    #[arg(long, default_value = "week")]
    period: Unit,
    /// Periods since joining, such as 1,7,30 or 1-3,4-7 [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    offsets: Vec<Offset>,
    #[command(flatten)]
    returns: Returns,
}

impl Asks for Retention {
    type Question = analytics::Retention;

    fn question(self) -> (Unit, Self::Question) {
        (self.period, self.returns.retention(self.offsets))
    }
}

/// The flags of [`analytics::Active`].
#[derive(clap::Args)]
#[group(skip)]
pub struct Active {
    /// hour, day, week or month
    #[arg(long, default_value = "day")]
    period: Unit,
    /// Lengths of trailing windows; the shortest over the longest is shown too, such as DAU/MAU
    #[arg(long, value_name = "PERIODS", value_delimiter = ',', default_value = "1")]
    window: Vec<usize>,
    #[command(flatten)]
    did: Did,
    #[command(flatten)]
    scope: Scope,
}

impl Asks for Active {
    type Question = analytics::Active;

    fn question(self) -> (Unit, Self::Question) {
        let did = AnyOf::new(self.did.did);
        (self.period, analytics::Active { windows: self.window, did, scope: self.scope.into() })
    }
}

/// The flags of [`analytics::Lifecycle`].
#[derive(clap::Args)]
#[group(skip)]
pub struct Lifecycle {
    /// hour, day, week or month
    #[arg(long, default_value = "week")]
    period: Unit,
    #[command(flatten)]
    did: Did,
    #[command(flatten)]
    cohorts: Cohorts,
}

impl Asks for Lifecycle {
    type Question = analytics::Lifecycle;

    fn question(self) -> (Unit, Self::Question) {
        let Cohorts { start_event, scope } = self.cohorts;
        let did = AnyOf::new(self.did.did);
        (self.period, analytics::Lifecycle { start_event, did, scope: scope.into() })
    }
}

/// The flags of [`analytics::Funnel`].
#[derive(clap::Args)]
#[group(skip)]
#[command(
    mut_arg("from", |from| from.help("The first day of step 1, or with cohorts, a day of the first cohort")),
    mut_arg("to", |to| to.help("The last day of step 1, or with cohorts, a day of the last cohort")),
    mut_arg("by", |by| by.help("Break down by a column's value on step 1, or with cohorts, on joining; repeats"))
)]
pub struct Funnel {
    /// hour, day, week or month
    #[arg(long, default_value = "day")]
    period: Unit,
    /// The events, in order, as one CSV record
    #[arg(long, value_name = "EVENTS", required_unless_present = "step")]
    steps: Vec<Names>,
    /// One event, taken whole, commas included; repeats
    #[arg(long, value_name = "EVENT", conflicts_with = "steps")]
    step: Vec<String>,
    /// The limit from step 1 to any other: periods, such as 7, or time, such as 30m, 24h or 7d [default: none]
    #[arg(long, value_name = "LIMIT")]
    within: Option<Within>,
    /// time, or period, which lets steps in one period come in any order [default: time on logs; a store has only period]
    #[arg(long)]
    order: Option<Order>,
    /// A funnel for each cohort
    #[arg(long)]
    per_cohort: bool,
    #[command(flatten)]
    cohorts: Cohorts,
}

impl Asks for Funnel {
    type Question = analytics::Funnel;

    fn question(self) -> (Unit, Self::Question) {
        let listed = self.steps.into_iter().flat_map(|names| names.0);
        let (within, within_time) = match self.within {
            Some(Within::Periods(periods)) => (Some(periods), None),
            Some(Within::Time(time)) => (None, Some(time)),
            None => (None, None),
        };
        let funnel = analytics::Funnel {
            steps: listed.chain(self.step).collect(),
            within,
            within_time,
            order: self.order,
            per_cohort: self.per_cohort,
            start_event: self.cohorts.start_event,
            scope: self.cohorts.scope.into(),
        };
        (self.period, funnel)
    }
}

/// The flags of [`analytics::AbTest`].
#[derive(clap::Args)]
#[group(skip)]
#[command(mut_arg("by", |by| by.required(true).help("The column of variants")))]
pub struct Ab {
    /// hour, day, week or month
    #[arg(long, default_value = "day")]
    period: Unit,
    /// The variant to set the others against [default: the one called control, or the first]
    #[arg(long, value_name = "VALUE")]
    control: Option<String>,
    /// The intended split, such as old=9,new=1; a variant with no share is left out [default: equal shares]
    #[arg(long, value_name = "VALUE=WEIGHT")]
    shares: Vec<Shares>,
    /// Periods since joining, such as 1,7,30 or 1-3,4-7
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "1,7,30")]
    offsets: Vec<Offset>,
    #[command(flatten)]
    returns: Returns,
}

impl Asks for Ab {
    type Question = analytics::AbTest;

    fn question(self) -> (Unit, Self::Question) {
        let Self { period, control, shares, offsets, returns } = self;
        let shares = shares.into_iter().flat_map(|shares| shares.0).collect();
        (period, analytics::AbTest { retention: returns.retention(offsets), control, shares })
    }
}

#[derive(clap::Args)]
struct Did {
    /// Count only this event as activity; given again, any of them [default: every event]
    #[arg(long, value_name = "EVENT")]
    did: Vec<String>,
}

#[derive(clap::Args)]
struct Returns {
    /// The event that counts as coming back; given again, any of them [default: every event]
    #[arg(long, value_name = "EVENT")]
    return_event: Vec<String>,
    /// on: a return in that period; on-or-after: in that period or any later one
    #[arg(long, default_value = "on")]
    mode: Mode,
    #[command(flatten)]
    cohorts: Cohorts,
}

impl Returns {
    fn retention(self, offsets: Vec<Offset>) -> analytics::Retention {
        let Self { return_event, mode, cohorts: Cohorts { start_event, scope } } = self;
        let return_event = AnyOf::new(return_event);
        analytics::Retention { start_event, return_event, mode, offsets, scope: scope.into() }
    }
}

// The flags of every question that tells new users from old.
#[derive(clap::Args)]
struct Cohorts {
    /// The event whose first occurrence puts a user in a cohort [default: any]
    #[arg(long, value_name = "EVENT", help_heading = "Who is new")]
    start_event: Option<String>,
    #[command(flatten)]
    scope: Scope,
}

#[derive(clap::Args)]
struct Scope {
    /// Break down by a column's values; given again, by each combination
    #[arg(long, value_name = "COLUMN")]
    by: Vec<String>,
    /// Keep some users: COL=VALUE, COL!=VALUE, 'COL in A,B' or 'COL not in A,B'; given again, all must hold
    #[arg(long = "where", value_name = "FILTER")]
    filters: Vec<Filter>,
    /// A day of the first cohort or period to show; earlier events still decide who is new
    #[arg(long, value_name = "DATE")]
    from: Option<Date>,
    /// A day of the last cohort or period to show
    #[arg(long, value_name = "DATE")]
    to: Option<Date>,
}

impl From<Scope> for analytics::Scope {
    fn from(Scope { by, filters, from, to }: Scope) -> Self {
        Self { from, to, by, filters }
    }
}
