use cohortkit_analytics::{Active, Funnel, Lifecycle, Retention, Scope};
use cohortkit_core::Estimate;

use crate::{
    answers::{Answer, EVENTS, Row, day_number, for_random_logs, offsets},
    svg::{Chart, tooltip_figures},
};

/// What a curve should have at one point.
#[derive(Debug)]
struct Expected {
    label: String,
    figure: Estimate,
    is_partial: bool,
}

fn expected(
    rows: &[&Row],
    label: &str,
    figure: impl Fn(&Row) -> Option<Estimate>,
) -> Vec<Expected> {
    let point = |row: &&Row| {
        let is_partial = row.text("state") == "partial";
        Some(Expected { label: row.text(label).into(), figure: figure(row)?, is_partial })
    };
    rows.iter().filter_map(point).collect()
}

/// The same from one of JSON's lists of rates, which CSV does not have.
fn expected_rates(
    answer: &Answer,
    list: &str,
    segment: Option<&str>,
    label: &str,
) -> Vec<Expected> {
    let rows = answer.json[list].as_array().unwrap().iter();
    let point = |row: &serde_json::Value| {
        let rate = row["rate"].as_f64()?;
        let [low, high] = ["rate_low", "rate_high"].map(|end| row[end].as_f64().unwrap_or(rate));
        Some(Expected {
            label: row[label].to_string().replace('"', ""),
            figure: Estimate::new(rate, low, high),
            is_partial: row["state"] == "partial",
        })
    };
    rows.filter(|row| row["segment"].as_str() == segment).filter_map(point).collect()
}

/// Asserts that each curve in the legend has the points that `points_of` gives for its name.
fn assert_curves(chart: &Chart, points_of: impl Fn(&str) -> Vec<Expected>) {
    assert!(!chart.legend.is_empty());
    for (color, name) in &chart.legend {
        println!("{}: {name}", chart.caption);
        assert_eq!(chart.legend.iter().filter(|entry| entry.0 == *color).count(), 1);
        let points = points_of(name);
        let drawn = drawn_points(chart, color);
        assert_eq!(drawn.len(), points.len());
        assert_values(chart, color, &points, &drawn);
        assert_places(chart, &points, &drawn);
        assert_tooltips(chart, color, name, &points);
    }
}

/// Every position that a curve passes through, from left to right.
fn drawn_points(chart: &Chart, color: &str) -> Vec<[f64; 2]> {
    let lines = chart.with("line").filter(|mark| mark.color == color);
    let dots = chart.with("dot").filter(|mark| mark.color == color);
    let mut drawn = Vec::from_iter(lines.flat_map(|line| line.points()));
    drawn.extend(dots.map(|dot| [dot.number("cx"), dot.number("cy")]));
    drawn.sort_by(|a, b| a[0].total_cmp(&b[0]));
    drawn.dedup();
    drawn
}

fn assert_values(chart: &Chart, color: &str, points: &[Expected], drawn: &[[f64; 2]]) {
    let scale = chart.scale("y");
    let corners = |class| {
        let marks = chart.with(class).filter(|mark| mark.color == color);
        Vec::from_iter(marks.filter(|mark| !mark.is("dot")).flat_map(|mark| mark.points()))
    };
    let bands = corners("band");
    let dashes = corners("partial");
    for (point, &[x, y]) in points.iter().zip(drawn) {
        scale.assert_reads(y, point.figure.value);
        if point.figure.high - point.figure.low > 0.01 {
            let ends = Vec::from_iter(bands.iter().filter(|corner| corner[0] == x));
            scale.assert_reads(ends[0][1], point.figure.high);
            scale.assert_reads(ends[1][1], point.figure.low);
            assert!(chart.notes.contains("Bands"));
        }
        let is_hollow = chart.with("dot").any(|dot| dot.is("partial") && dot.number("cx") == x);
        assert!(!point.is_partial || is_hollow || dashes.contains(&[x, y]), "{point:?}");
    }
}

/// Asserts that points lie above their labels, and are spaced as their days or offsets are.
fn assert_places(chart: &Chart, points: &[Expected], drawn: &[[f64; 2]]) {
    assert!(chart.with("x").count() > 0);
    for label in chart.with("x") {
        for (point, [x, _]) in points.iter().zip(drawn) {
            assert_eq!(point.label == label.text, *x == label.number("x"), "{point:?} {label:?}");
        }
    }
    let place = |point: &Expected| point.label.parse().unwrap_or_else(|_| day_number(&point.label));
    if let ([first, .., last], [[left, _], .., [right, _]]) = (points, drawn) {
        for (point, [x, _]) in points.iter().zip(drawn) {
            let share = (place(point) - place(first)) / (place(last) - place(first));
            assert!((left + share * (right - left) - x).abs() < 0.05, "{point:?}");
        }
    }
}

fn assert_tooltips(chart: &Chart, color: &str, name: &str, points: &[Expected]) {
    let tolerance = if chart.with("y").any(|tick| tick.text.ends_with('%')) { 0.006 } else { 0.52 };
    for dot in chart.with("dot").filter(|dot| dot.color == color) {
        let is_named =
            |point: &&Expected| dot.text.starts_with(&format!("{name}, {}: ", point.label));
        let Estimate { value, low, high } = points.iter().find(is_named).unwrap().figure;
        for (shown, expected) in tooltip_figures(&dot.text).into_iter().zip([value, low, high]) {
            assert!((shown - expected).abs() <= tolerance, "{}: {expected}", dot.text);
        }
    }
}

#[test]
fn retention_curves_are_the_mean_and_their_cohorts() {
    for_random_logs(|activity, backend, random| {
        let odd = offsets((0..100).filter(|_| random.u8(0..8) == 0).chain([1]));
        for offsets in [Vec::new(), odd] {
            let answer =
                Answer::new(activity, backend, &Retention { offsets, ..Retention::default() });
            assert_curves(&Chart::all(&answer.fragment)[0], |name| match name {
                "Mean" => expected_rates(&answer, "mean", None, "offset"),
                cohort => expected(&answer.rows_with(&[("cohort", cohort)]), "offset", |row| {
                    row.rate(row.number("size"))
                }),
            });
        }
    });
}

#[test]
fn retention_by_segment_draws_the_largest_and_says_so() {
    for_random_logs(|activity, backend, _| {
        // A HyperLogLog cannot intersect a cohort with a segment.
        let backend = backend.replace("hll-p10", "set");
        let question = Retention { scope: Scope::by("group"), ..Retention::default() };
        let answer = Answer::new(activity, &backend, &question);
        let chart = &Chart::all(&answer.fragment)[0];
        assert_curves(chart, |name| expected_rates(&answer, "mean", Some(name), "offset"));

        let mut segments = Vec::from_iter(answer.rows.iter().map(|row| row.text("segment")));
        segments.sort_unstable();
        segments.dedup();
        assert_eq!(chart.legend.len(), segments.len().min(8));
        let note = format!("Only the 8 largest of {} segments", segments.len());
        assert_eq!(answer.fragment.contains(&note), segments.len() > 8);
    });
}

#[test]
fn active_users_have_a_curve_for_each_window_or_segment() {
    for_random_logs(|activity, backend, _| {
        let windows = vec![1, 7];
        let window = |name: &str| if name == "DAU" { "1" } else { "7" };
        let question = Active { windows, ..Active::default() };
        let answer = Answer::new(activity, backend, &question);
        let [users, ratio] = &Chart::all(&answer.fragment)[..] else { panic!() };
        assert_curves(users, |name| {
            expected(&answer.rows_with(&[("window", window(name))]), "period", Row::users)
        });
        assert_curves(ratio, |_| expected_rates(&answer, "stickiness", None, "period"));

        let answer =
            Answer::new(activity, backend, &Active { scope: Scope::by("group"), ..question });
        let [daily, weekly, ratio] = &Chart::all(&answer.fragment)[..] else { panic!() };
        for chart in [daily, weekly] {
            assert_curves(chart, |name| {
                let values = [("window", window(&chart.caption)), ("segment", name)];
                expected(&answer.rows_with(&values), "period", Row::users)
            });
        }
        assert_curves(ratio, |name| expected_rates(&answer, "stickiness", Some(name), "period"));
    });
}

#[test]
fn more_curves_than_colours_are_split_between_charts() {
    for_random_logs(|activity, backend, _| {
        let question = Active { windows: (8..=20).collect(), ..Active::default() };
        let answer = Answer::new(activity, backend, &question);
        let charts = Chart::all(&answer.fragment);
        assert_eq!(charts[0].legend.len() + charts[1].legend.len(), 13);
        assert_curves(&charts[1], |name| {
            let window = name.trim_end_matches(" days");
            expected(&answer.rows_with(&[("window", window)]), "period", Row::users)
        });
    });
}

#[test]
fn lifecycle_has_a_chart_for_each_segment() {
    for_random_logs(|activity, backend, _| {
        let question = Lifecycle { scope: Scope::by("group"), ..Lifecycle::default() };
        let answer = Answer::new(activity, backend, &question);
        let charts = Chart::all(&answer.fragment);
        assert!(charts.len() >= 2);
        for chart in &charts {
            assert_curves(chart, |name| {
                let values = [("group", &*name.to_lowercase()), ("segment", &chart.caption)];
                expected(&answer.rows_with(&values), "period", Row::users)
            });
        }
    });
}

#[test]
fn a_funnel_per_cohort_has_a_curve_for_each_later_step() {
    for_random_logs(|activity, backend, _| {
        // A HyperLogLog cannot answer a funnel.
        let backend = backend.replace("hll-p10", "set");
        let steps = EVENTS.map(String::from).into();
        let question = Funnel { steps, per_cohort: true, ..Funnel::default() };
        let answer = Answer::new(activity, &backend, &question);
        assert_curves(&Chart::all(&answer.fragment)[0], |name| {
            let rows = answer.rows_with(&[("step", name.split('.').next().unwrap())]);
            expected(&rows, "cohort", |row| {
                let first = answer.rows_with(&[("step", "1"), ("cohort", row.text("cohort"))]);
                row.rate(first[0].number("users"))
            })
        });
    });
}
