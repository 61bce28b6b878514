//! A service records its events, runs an experiment, and asks every question.

use cohortkit_analytics::{
    AbTest, Active, Calendar, Event, Experiment, Funnel, Lifecycle, Retention, Tracker,
};
use cohortkit_core::{MemoryStore, Result, Time, Unit, hash_id};
use cohortkit_set::IdSet;

#[cfg_attr(test, test)]
fn main() -> Result<()> {
    let store = Box::new(MemoryStore::new(|| Ok(IdSet::new())));
    let mut tracker = Tracker::new(store, &Calendar::utc(Unit::Day), &[Unit::Day])?;
    let experiment = Experiment::new("onboarding", [("control", 1), ("short", 1)])?;

    // Made-up traffic: users sign up over ten days, and the short form brings more of them back.
    let day = |day: u64| Time::Utc(1_780_300_000 + day as i64 * 86_400);
    for user in 0..5000 {
        let (joined, variant) = (user % 10, experiment.assign(user));
        tracker.track(Event::new(user, day(joined)).named("signup").with("variant", variant))?;
        if hash_id(user) % 100 < if variant == "short" { 36 } else { 30 } {
            tracker.track(Event::new(user, day(joined + 1)).named("purchase"))?;
        }
    }

    if let Some(mean) = tracker.ask(Unit::Day, &Retention::default())?.means()[0][1] {
        println!("Day 1 retention: {:.1}%", mean.value * 100.0);
    }
    let active = tracker.ask(Unit::Day, &Active { windows: vec![7], ..Active::default() })?;
    if let Some(users) = active[9].windows[0].value {
        println!("WAU on the tenth day: {users}");
    }
    let lifecycle = tracker.ask(Unit::Day, &Lifecycle::default())?;
    for (name, group) in Lifecycle::GROUPS.iter().zip(lifecycle[9].groups) {
        group.value.inspect(|users| println!("  {name}: {users}"));
    }
    let steps = vec!["signup".into(), "purchase".into()];
    let funnel = tracker.ask(Unit::Day, &Funnel { steps, within: Some(7), ..Funnel::default() })?;
    if let Some(rate) = funnel[0].rate(1) {
        println!("Purchased within a week: {:.1}%", rate.value * 100.0);
    }
    let test = AbTest { shares: experiment.shares().into(), ..AbTest::by("variant") };
    let short = &tracker.ask(Unit::Day, &test)?.variants[1];
    if let Some(difference) = short.outcomes[0].and_then(|day_one| day_one.difference) {
        println!(
            "{}: {:+.1} points, p = {:.5}",
            short.name,
            difference.value * 100.0,
            difference.p_value
        );
    }
    Ok(())
}
