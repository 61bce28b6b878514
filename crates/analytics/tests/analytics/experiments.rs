//! Assignment, and the statistics of an A/B test.

use cohortkit_analytics::{AbResult, AbTest, Experiment, Proportion};
use cohortkit_core::Result;

use crate::{ask, days_until, record};

/// Each variant has this many users, of whom this many return the next day.
fn test(variants: &[(&str, u64, u64)], question: &AbTest) -> Result<AbResult> {
    let mut events = Vec::new();
    for (first, &(name, size, retained)) in (0..).step_by(1 << 20).zip(variants) {
        events.extend(
            (first..first + size).map(|user| (user, format!("2026-06-01 start arm={name}"))),
        );
        events.extend((first..first + retained).map(|user| (user, "2026-06-02 play".into())));
    }
    let events = Vec::from_iter(events.iter().map(|(user, event)| (*user, event.as_str())));
    ask(&record(days_until("2026-06-02"), &events)?, "bitmap", question)
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{found} is not {expected}");
}

#[test]
fn cookie_cats_gives_the_published_figures() {
    let question = AbTest { control: Some("gate_30".into()), ..AbTest::by("arm") };
    let result = test(&[("gate_40", 45_489, 8279), ("gate_30", 44_700, 8502)], &question).unwrap();
    let [control, variant] = [0, 1].map(|position| result.variants[position].outcomes[0].unwrap());
    let (rate, difference) = (control.retained.rate().unwrap(), variant.difference.unwrap());
    assert_near(rate.low, 0.186_590, 5e-7);
    assert_near(rate.high, 0.193_866, 5e-7);
    assert_near(difference.z, -3.164_359, 5e-7);
    assert_near(difference.p_value, 0.001_554_25, 5e-9);
    // A split of 789 in 90,189 is 2.627 standard deviations.
    assert_near(result.split_p_value.unwrap(), 0.008_608, 5e-6);
    assert!(control.difference.is_none() && !result.is_split_uneven());
    // Nobody has reached day 7.
    assert_eq!(result.variants[1].outcomes[1].unwrap().retained, Proportion { users: 0, size: 0 });
}

#[test]
fn the_split_is_checked_against_the_shares() {
    let with = |shares: &[(&str, u32)]| {
        let shares = shares.iter().map(|&(name, weight)| (name.into(), weight)).collect();
        test(
            &[("a", 100, 0), ("b", 110, 0), ("control", 790, 0)],
            &AbTest { shares, ..AbTest::by("arm") },
        )
    };
    assert!(with(&[]).unwrap().is_split_uneven());
    let result = with(&[("a", 1), ("b", 1), ("control", 8)]).unwrap();
    // With two degrees of freedom, p is exp(-statistic / 2).
    assert_near(result.split_p_value.unwrap(), (-1.125_f64 / 2.0).exp(), 1e-9);
    assert_eq!(result.variants[0].name, "control");
    assert_eq!(result.variants[1].outcomes[0].unwrap().difference.unwrap().p_value, 1.0);
    let result = with(&[("a", 1), ("b", 1)]).unwrap();
    assert!(!result.is_split_uneven() && result.without_share[0].name == "control");
    assert!(with(&[("a", 1)]).unwrap_err().to_string().contains("one other variant"));
    assert!(with(&[("contrl", 1)]).unwrap_err().to_string().contains("did you mean \"control\""));
}

#[test]
fn even_ids_split_evenly_and_experiments_are_independent() {
    let experiment =
        |salt, weight| Experiment::new(salt, [("a", weight), ("none", 0), ("b", 1)]).unwrap();
    let [first, second, uneven] =
        [("first", 1), ("second", 1), ("first", 9)].map(|(salt, weight)| experiment(salt, weight));
    let share =
        |test: &dyn Fn(u64) -> bool| (0..10_000).filter(|n| test(n * 2)).count() as f64 / 1e4;
    assert_near(share(&|id| first.assign(id) == "a"), 0.5, 0.015);
    assert_near(share(&|id| second.assign(id) == "b"), 0.5, 0.015);
    assert_near(share(&|id| first.assign(id) == second.assign(id)), 0.5, 0.015);
    assert_near(share(&|id| uneven.assign(id) == "a"), 0.9, 0.01);
    assert_eq!(share(&|id| first.assign(id) == "none"), 0.0);
    assert!(Experiment::new("empty", [("a", 0)]).is_err());
    // Running experiments depend on this never changing.
    assert_eq!(String::from_iter((0..24).map(|id| first.assign(id))), "baaababaabaaabaaaaaabaaa");
}
