//! The shapes that a trend may take.

/// How a rate changes with time, up to a constant factor. Time is in lengths of the log, so the log
/// ends at 1.
#[derive(Debug, Clone, Copy)]
pub enum Shape {
    Steady,
    /// Growth by the same amount in each period.
    Linear {
        slope: f64,
    },
    /// Growth by the same factor in each period, until [`EXPONENTIAL_UNTIL`].
    Exponential {
        rate: f64,
    },
    /// A fall as a power of time, which is how retention falls.
    Power {
        exponent: f64,
    },
    /// A power that steepens. Arrivals fall so when a log begins in mid-life and meets the existing
    /// users, the frequent ones first, until few are left to meet.
    Exhausting {
        exponent: f64,
        rate: f64,
    },
    /// A fall by the same factor in each period, toward a floor: a wave of users that passes, on
    /// top of steady arrivals.
    Fading {
        rate: f64,
        floor: f64,
    },
    /// One lasting change of level, as after a launch. Without this shape it would pass for growth.
    Step {
        time: f64,
        level_before: f64,
    },
}

/// No growth stays exponential for long, so from this time on it is linear.
const EXPONENTIAL_UNTIL: f64 = 4.0;

/// A shape, with how likely it is before any count has been seen.
#[derive(Debug, Clone, Copy)]
pub struct Candidate {
    pub shape: Shape,
    pub prior: f64,
}

impl Shape {
    pub fn at(self, time: f64) -> f64 {
        match self {
            Self::Steady => 1.0,
            Self::Linear { slope } => 1.0 + slope * time,
            Self::Exponential { rate } => {
                let beyond = (time - EXPONENTIAL_UNTIL).max(0.0);
                (rate * (time - beyond)).exp() * (1.0 + rate * beyond)
            }
            Self::Power { exponent } => time.powf(-exponent),
            Self::Exhausting { exponent, rate } => time.powf(-exponent) * (-rate * time).exp(),
            Self::Fading { rate, floor } => (-rate * time).exp() + floor,
            Self::Step { time: step, level_before } if time < step => level_before,
            Self::Step { .. } => 1.0,
        }
    }
}

/// The shapes of arrivals. Where the counts cannot tell them apart, the simpler ones prevail.
pub fn of_arrivals() -> Vec<Candidate> {
    let linear = geometric(0.05, 100.0, 160).map(|slope| Shape::Linear { slope });
    let exponential = geometric(0.05, 5.0, 160).map(|rate| Shape::Exponential { rate });
    let exhausting = evenly(0.02, 1.0, 50).flat_map(|exponent| {
        geometric(0.03, 2.0, 30).map(move |rate| Shape::Exhausting { exponent, rate })
    });
    let steps = evenly(0.2, 0.8, 25).flat_map(|time| {
        geometric(0.1, 10.0, 64).map(move |level_before| Shape::Step { time, level_before })
    });
    [
        family(2.0, [Shape::Steady]),
        family(1.0, linear),
        family(1.0, exponential),
        family(1.0, powers()),
        family(0.5, exhausting),
        family(0.25, fading_to_nothing()),
        family(0.25, fading_to_a_floor()),
        family(0.25, steps),
    ]
    .concat()
}

/// The shapes of a user's chance of being active as they get older. It never rises.
pub fn of_activity() -> Vec<Candidate> {
    [
        family(1.0, [Shape::Steady]),
        family(1.0, powers()),
        family(0.1, fading_to_nothing()),
        family(0.1, fading_to_a_floor()),
    ]
    .concat()
}

/// No trend at all, for a series of which only the level and the rhythm are wanted.
pub fn steady() -> Vec<Candidate> {
    family(1.0, [Shape::Steady])
}

fn powers() -> impl Iterator<Item = Shape> {
    evenly(0.01, 2.0, 200).map(|exponent| Shape::Power { exponent })
}

fn fading_to_nothing() -> impl Iterator<Item = Shape> {
    geometric(0.05, 10.0, 160).map(|rate| Shape::Fading { rate, floor: 0.0 })
}

fn fading_to_a_floor() -> impl Iterator<Item = Shape> {
    geometric(0.5, 30.0, 40)
        .flat_map(|rate| geometric(0.01, 3.0, 40).map(move |floor| Shape::Fading { rate, floor }))
}

/// Shares a prior equally among some shapes.
fn family(prior: f64, shapes: impl IntoIterator<Item = Shape>) -> Vec<Candidate> {
    let shapes = Vec::from_iter(shapes);
    let prior = prior / shapes.len() as f64;
    shapes.into_iter().map(|shape| Candidate { shape, prior }).collect()
}

/// Numbers from `first` to `last`, at equal distances.
fn evenly(first: f64, last: f64, count: u32) -> impl Iterator<Item = f64> {
    (0..count).map(move |step| first + (last - first) * f64::from(step) / f64::from(count - 1))
}

/// Numbers from `first` to `last`, at equal ratios.
fn geometric(first: f64, last: f64, count: u32) -> impl Iterator<Item = f64> {
    evenly(first.ln(), last.ln(), count).map(f64::exp)
}
