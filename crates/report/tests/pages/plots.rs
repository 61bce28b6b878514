use cohortkit_compare::Results;
use cohortkit_report::{
    chart::{Axis, Plot, Point, Series},
    comparison,
};
use fastrand::Rng;

use crate::svg::{Chart, Mark};

/// The narrowest that a plot is laid out for, and the least width of a digit, in pixels.
const WIDTH: f64 = 343.0;
const DIGIT: f64 = 7.0;

/// Points that lie within `decades` of one another, each named by six digits.
fn random_plot(random: &mut Rng, points: usize, decades: f64) -> Plot {
    let axis = |title: &str| Axis { title: title.into(), format: |it| it.to_string(), limit: None };
    let mut series = |color: usize| {
        let [x, y] = [(); 2].map(|()| 10_f64.powf(1.5 + random.f64() * decades));
        let label = format!("{color:06}");
        Series { color, points: vec![Point { x, y, tooltip: label.clone(), label, chosen: false }] }
    };
    Plot { x: axis("Across"), y: axis("Up"), series: (0..points).map(&mut series).collect() }
}

/// The value that a position stands for, by the first and last labels of a logarithmic axis.
fn read(chart: &Chart, axis: &str, position: f64) -> f64 {
    let ticks = Vec::from_iter(chart.with(axis));
    let [first, last] = [ticks[0], ticks[ticks.len() - 1]];
    let [low, high] = [first, last].map(|tick| tick.text.parse::<f64>().unwrap());
    let share = (position - first.number(axis)) / (last.number(axis) - first.number(axis));
    low * (high / low).powf(share)
}

fn left_edge(label: &Mark) -> f64 {
    let x = label.number("x") / 100.0 * WIDTH;
    if label.attribute("text-anchor") == "end" { x - 6.0 * DIGIT } else { x }
}

#[test]
fn every_point_is_in_its_place_and_named_however_crowded() {
    let mut random = Rng::with_seed(1);
    for (points, decades) in [(3, 2.0), (20, 4.0), (20, 0.01), (200, 1.0)] {
        let plot = random_plot(&mut random, points, decades);
        let chart = Chart::of_svg(&plot.to_svg());
        for point in plot.series.iter().flat_map(|series| &series.points) {
            let dot = chart.with("dot").find(|dot| dot.text == point.label).unwrap();
            assert!((read(&chart, "x", dot.number("cx")) / point.x - 1.0).abs() < 0.01);
            assert!((read(&chart, "y", dot.number("cy")) / point.y - 1.0).abs() < 0.01);

            let label = chart.with("label").find(|label| label.text == point.label).unwrap();
            let is_beside = label.number("y") == dot.number("cy")
                && (label.number("x") - dot.number("cx")).abs() < 3.0;
            let leads_to_dot = |line: &Mark| {
                line.group == label.group && line.attribute("x1") == dot.attribute("cx")
            };
            assert!(is_beside || chart.with("leader").any(leads_to_dot), "{label:?}");
            for other in chart.with("label").filter(|other| other.text != label.text) {
                let is_apart = (left_edge(label) - left_edge(other)).abs() >= 6.0 * DIGIT
                    || (label.number("y") - other.number("y")).abs() >= 12.0;
                assert!(is_apart, "{label:?} {other:?}");
            }
        }
    }
}

#[test]
fn no_label_lies_on_a_curve() {
    let mut plot = random_plot(&mut Rng::with_seed(1), 2, 1.0);
    // Two close curves end at the right edge, where their labels must go back over them.
    for (series, factor) in plot.series.iter_mut().zip([1.0, 2.0]) {
        let last = Point { x: 1000.0, y: 30.0 * factor, ..series.points[0].clone() };
        let first = Point { x: 1.0, y: 10.0 * factor, label: String::new(), ..last.clone() };
        series.points = vec![first, last];
    }
    let chart = Chart::of_svg(&plot.to_svg());
    assert_eq!(chart.with("label").count(), 2);
    for label in chart.with("label") {
        for curve in chart.with("trend") {
            let [[left, from], [right, to]] = curve.points()[..] else { panic!() };
            for x in [left_edge(label), left_edge(label) + 6.0 * DIGIT] {
                let y = from + (x / WIDTH * 100.0 - left) / (right - left) * (to - from);
                assert!((y - label.number("y")).abs() > 6.0, "{label:?}");
            }
        }
    }
}

fn results() -> Results {
    serde_json::from_str(include_str!("../../../compare/tests/fixtures/results-v2.json")).unwrap()
}

/// The chart of a comparison's page that has this description.
fn chart_of(page: &str, description: &str) -> Chart {
    let label = page.find(&format!("aria-label=\"{description}\"")).expect(description);
    let start = page[..label].rfind("<svg").unwrap();
    let end = start + page[start..].find("</figure>").unwrap();
    Chart::of_svg(&format!("<figure>{}</figure>", &page[start..end]))
}

#[test]
fn a_comparison_names_every_backend_in_the_order_of_its_csv() {
    let results = results();
    let chart =
        chart_of(&comparison::html(&results), "Time against Memory of the sets that it reads");
    let csv = comparison::csv(&results);
    let rows = csv.lines().filter(|line| line.contains(",retention,ok,"));
    let rows = Vec::from_iter(rows.map(|line| Vec::from_iter(line.split(','))));
    assert!(rows.len() > 1);
    let dot = |row: &[&str]| {
        assert!(chart.with("label").any(|label| label.text == row[0]));
        chart.with("dot").find(|dot| dot.text.starts_with(&format!("{}: ", row[0]))).unwrap()
    };
    // On a logarithmic axis, any two points are apart by the logarithm of their ratio.
    for (column, coordinate) in [(3, "cx"), (5, "cy")] {
        let log = |row: &[&str]| row[column].parse::<f64>().unwrap().ln();
        let least = rows.iter().min_by(|a, b| log(a).total_cmp(&log(b))).unwrap();
        let most = rows.iter().max_by(|a, b| log(a).total_cmp(&log(b))).unwrap();
        let place = |row: &[&str]| dot(row).number(coordinate);
        for row in &rows {
            let share = (log(row) - log(least)) / (log(most) - log(least));
            assert!((place(least) + share * (place(most) - place(least)) - place(row)).abs() < 0.2);
        }
    }
}

#[test]
fn a_comparisons_map_has_the_rates_of_its_results() {
    let results = results();
    let chart = chart_of(&comparison::html(&results), "Exact retention rates");
    let map = &results.exact_retention;
    assert!(map.step == 1 && !map.rows.is_empty());
    for (cohort, row) in map.cohorts.iter().zip(&map.rows) {
        for (offset, rate) in (1..).zip(row) {
            let name = format!("{cohort} +{offset}: ");
            let tile = chart.marks.iter().find(|mark| mark.text.starts_with(&name)).unwrap();
            assert!((crate::svg::tooltip_figures(&tile.text)[0] - rate.unwrap()).abs() < 0.001);
        }
    }
}
