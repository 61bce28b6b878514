#![doc = include_str!("../README.md")]

use cohortkit_analytics::{self as analytics, Date, Filter, Mode, Offset, Question};
use cohortkit_core::Unit;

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
    scope: Scope,
}

impl Asks for Active {
    type Question = analytics::Active;

    fn question(self) -> (Unit, Self::Question) {
        (self.period, analytics::Active { windows: self.window, scope: self.scope.into() })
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
    cohorts: Cohorts,
}

impl Asks for Lifecycle {
    type Question = analytics::Lifecycle;

    fn question(self) -> (Unit, Self::Question) {
        let Cohorts { start_event, scope } = self.cohorts;
        (self.period, analytics::Lifecycle { start_event, scope: scope.into() })
    }
}

/// The flags of [`analytics::Funnel`].
#[derive(clap::Args)]
#[group(skip)]
pub struct Funnel {
    /// hour, day, week or month
    #[arg(long, default_value = "day")]
    period: Unit,
    /// The events, in order
    #[arg(long, value_name = "EVENTS", value_delimiter = ',', required = true)]
    steps: Vec<String>,
    /// The most periods from the first step to any other; 0 is the same period [default: no limit]
    #[arg(long, value_name = "PERIODS")]
    within: Option<usize>,
    /// A funnel for each cohort
    #[arg(long)]
    per_cohort: bool,
    #[command(flatten)]
    cohorts: Cohorts,
}

impl Asks for Funnel {
    type Question = analytics::Funnel;

    fn question(self) -> (Unit, Self::Question) {
        let Self { period, steps, within, per_cohort, cohorts } = self;
        let (start_event, scope) = (cohorts.start_event, cohorts.scope.into());
        (period, analytics::Funnel { steps, within, per_cohort, start_event, scope })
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
    /// The intended split, such as old=9,new=1 [default: equal shares]
    #[arg(long, value_name = "VALUE=WEIGHT", value_delimiter = ',', value_parser = weight)]
    shares: Vec<(String, u32)>,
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
        (period, analytics::AbTest { retention: returns.retention(offsets), control, shares })
    }
}

fn weight(text: &str) -> Result<(String, u32), &'static str> {
    let parse =
        |(name, weight): (&str, &str)| Some((name.trim().into(), weight.trim().parse().ok()?));
    let weight = text.rsplit_once('=').and_then(parse);
    weight.ok_or("expected a variant and a whole number, such as old=9")
}

#[derive(clap::Args)]
struct Returns {
    /// The event that counts as coming back [default: any]
    #[arg(long, value_name = "EVENT")]
    return_event: Option<String>,
    /// on: a return in that period; on-or-after: in that period or any later one
    #[arg(long, default_value = "on")]
    mode: Mode,
    #[command(flatten)]
    cohorts: Cohorts,
}

impl Returns {
    fn retention(self, offsets: Vec<Offset>) -> analytics::Retention {
        let Self { return_event, mode, cohorts: Cohorts { start_event, scope } } = self;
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
    /// Keep the users who carried a value; given again, those who carried all
    #[arg(long = "where", value_name = "COLUMN=VALUE")]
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
