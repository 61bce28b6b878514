//! A comparison's charts. Each family has one colour in all of them.

use cohortkit_compare::{
    BackendResult, Growth, GrowthPoint, Job, Measurement, Results,
    units::{bytes, count, duration, percent},
};

use crate::chart::{Axis, Plot, Point, Series};

/// The families in the results, in the order of their colours.
pub fn families(results: &Results) -> Vec<&str> {
    let mut families: Vec<&str> = Vec::new();
    for backend in &results.backends {
        if !families.contains(&&*backend.family) {
            families.push(&backend.family);
        }
    }
    families
}

fn memory_axis(title: &str, limit: Option<u64>) -> Axis {
    Axis {
        title: title.into(),
        format: |size| bytes(size as u64),
        limit: limit.map(|it| it as f64),
    }
}

/// A chart, with a note if it leaves any backend out.
pub struct PlotFigure {
    pub svg: String,
    pub note: Option<String>,
}

/// A chart, unless it would have no point. Its note names those of `backends` that have no point,
/// and then gives the `reason`.
fn chart(plot: Plot, backends: &[&str], reason: &str) -> Option<PlotFigure> {
    let points = plot.series.iter().flat_map(|series| &series.points);
    let labels = Vec::from_iter(points.map(|point| point.label.as_str()));
    let absent = Vec::from_iter(backends.iter().copied().filter(|name| !labels.contains(name)));
    let note = (!absent.is_empty()).then(|| format!("Not drawn: {}. {reason}", absent.join(", ")));
    (!labels.is_empty()).then(|| PlotFigure { svg: plot.to_svg(), note })
}

/// A job's time against memory, and its error bound against memory, as they were measured.
pub fn measured(results: &Results, job: Job) -> Vec<PlotFigure> {
    let did_job = results.backends.iter().filter(|it| it.operations.get(job).ok().is_some());
    let names = Vec::from_iter(did_job.map(|backend| backend.name.as_str()));
    let plot = |y: Axis, value: fn(&Measurement) -> Option<f64>| {
        let point = |backend: &BackendResult| {
            let measured = backend.operations.get(job).ok()?;
            let bound = measured.error.and_then(|error| error.bound);
            let bound = bound.map(|bound| format!(", error bound {}", percent(bound)));
            Some(Point {
                x: measured.bytes as f64,
                y: value(measured)?,
                label: backend.name.clone(),
                tooltip: format!(
                    "{}: {}, {}{}",
                    backend.name,
                    bytes(measured.bytes),
                    duration(measured.latency.median_ns),
                    bound.unwrap_or_default()
                ),
                chosen: results.recommendations.get(job).backend.as_ref() == Some(&backend.name),
            })
        };
        // With a server, the choice is among the backends on it, and the rest would crowd them.
        let has_server = results.environment.server.is_some();
        let line = |(color, family): (usize, &str)| {
            let members = results.backends.iter().filter(|backend| backend.family == family);
            let members = members.filter(|backend| backend.is_on_server() == has_server);
            let mut points = Vec::from_iter(members.filter_map(point));
            points.sort_by(|a, b| a.x.total_cmp(&b.x));
            Series { color, points }
        };
        let series = families(results).into_iter().enumerate().map(line);
        let x = memory_axis("Memory of the sets that it reads", None);
        chart(Plot { x, y, series: series.collect() }, &names, "The table has their figures.")
    };
    let budgets = results.budgets;
    let time = Axis {
        title: "Time".into(),
        format: |time| duration(time as u64),
        limit: budgets.max_latency_ns.map(|time| time as f64),
    };
    let error = Axis { title: "Error bound".into(), format: percent, limit: budgets.max_error };
    let plots = [
        plot(time, |measured| Some(measured.latency.median_ns as f64)),
        plot(error, |measured| measured.error?.bound),
    ];
    plots.into_iter().flatten().collect()
}

/// A job's memory against users, and its error bound against users, as they are projected.
pub fn growth(results: &Results, job: Job) -> Vec<PlotFigure> {
    let recommendation = results.recommendations.get(job);
    let families = families(results);
    let names = Vec::from_iter(recommendation.growth.iter().map(|growth| growth.backend.as_str()));
    let plot = |y: Axis, value: fn(&GrowthPoint) -> Option<f64>| {
        let line = |growth: &Growth| {
            let name = &growth.backend;
            let backend = results.backends.iter().find(|backend| backend.name == *name)?;
            let last = growth.points.iter().rposition(|point| value(point).is_some())?;
            let point = |(position, point): (usize, &GrowthPoint)| {
                let bound = point.bound.map(|bound| format!(", error bound {}", percent(bound)));
                let figures = format!("{}{}", bytes(point.memory), bound.unwrap_or_default());
                Some(Point {
                    x: point.users as f64,
                    y: value(point)?,
                    label: if position == last { name.clone() } else { String::new() },
                    tooltip: format!("{name} at {} users: {figures}", count(point.users)),
                    chosen: position == 0 && recommendation.backend.as_ref() == Some(name),
                })
            };
            let points = Vec::from_iter(growth.points.iter().enumerate().filter_map(point));
            let color = families.iter().position(|family| *family == backend.family)?;
            // An exact backend's error is a line along zero, which says nothing.
            points.iter().any(|point| point.y > 0.0).then_some(Series { color, points })
        };
        let users = Axis { title: "Users".into(), format: short_count, limit: None };
        let series = recommendation.growth.iter().filter_map(line).collect();
        chart(Plot { x: users, y, series }, &names, "They have no such figure above zero.")
    };
    let budgets = results.budgets;
    let error =
        Axis { title: "Projected error bound".into(), format: percent, limit: budgets.max_error };
    let plots = [
        plot(memory_axis("Projected memory", budgets.max_bytes), |point| Some(point.memory as f64)),
        plot(error, |point| point.bound),
    ];
    plots.into_iter().flatten().collect()
}

/// A power of ten as `100`, `10k` or `1M`.
fn short_count(users: f64) -> String {
    let units = [(1e9, "B"), (1e6, "M"), (1e3, "k")];
    let (size, unit) = units.into_iter().find(|(size, _)| users >= *size).unwrap_or((1.0, ""));
    format!("{:.0}{unit}", users / size)
}
