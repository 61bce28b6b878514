use std::collections::BTreeMap;

use cohortkit_analytics::Retention;
use fastrand::Rng;

use crate::{
    answers::{Answer, BACKENDS, Log, Row, offsets},
    svg::{Chart, Mark, figure, tooltip_figures},
};

/// The cohorts and offsets that a tile's tooltip says that it covers, as first and last.
struct Cover<'a> {
    cohorts: [&'a str; 2],
    offsets: [u16; 2],
}

impl<'a> Cover<'a> {
    fn of(tile: &'a Mark) -> Self {
        let ends = |span: &'a str| span.split_once(" to ").map_or([span; 2], |(a, b)| [a, b]);
        let (cohorts, offsets) = tile.text.split(": ").next().unwrap().split_once(" +").unwrap();
        Self {
            cohorts: ends(cohorts),
            offsets: ends(offsets).map(|offset| offset.parse().unwrap()),
        }
    }
}

/// Asserts that every complete cell after offset 0 is in one tile, which pools its cells as the
/// CSV does, has the colour of that rate, and lies by its labels. Returns the map.
fn assert_map(answer: &Answer) -> Chart {
    let chart = Chart::all(&answer.fragment).swap_remove(1);
    let mut cells = BTreeMap::<_, BTreeMap<u16, &Row>>::new();
    for row in answer.rows_with(&[("state", "complete")]) {
        if row.text("offset") != "0" && row.number("rate").is_some() {
            let offset = row.text("offset").parse().unwrap();
            cells.entry(row.text("cohort")).or_default().insert(offset, row);
        }
    }
    let is_tile = |mark: &&Mark| chart.legend.iter().any(|(class, _)| mark.is(class));
    let mut pooled_cells = 0;
    for tile in chart.marks.iter().filter(is_tile) {
        let Cover { cohorts, offsets } = Cover::of(tile);
        let rows = cells.range(cohorts[0]..=cohorts[1]);
        let rows = rows.flat_map(|(_, row)| row.range(offsets[0]..=offsets[1]));
        let rows = Vec::from_iter(rows.map(|(_, row)| *row));
        pooled_cells += rows.len();
        assert_tile(&chart, tile, pool(&rows));
        assert_labels(&chart, tile);
    }
    assert_eq!(pooled_cells, cells.values().map(BTreeMap::len).sum::<usize>());
    chart
}

/// The retained users over the size, each summed, and the same for the ends of the interval.
fn pool(rows: &[&Row]) -> [f64; 3] {
    let size = |row: &Row| row.number("size").unwrap();
    let total: f64 = rows.iter().map(|row| size(row)).sum();
    let mut sums = [0.0; 3];
    for row in rows {
        let rate = row.rate(Some(size(row))).unwrap();
        sums[0] += row.number("users").unwrap();
        sums[1] += rate.low * size(row);
        sums[2] += rate.high * size(row);
    }
    sums.map(|sum| sum / total)
}

fn assert_tile(chart: &Chart, tile: &Mark, pooled: [f64; 3]) {
    // The CSV rounds its counts to two decimals, which in a cohort of one is a point.
    const ROUNDING: f64 = 0.011;
    for (shown, expected) in tooltip_figures(&tile.text).into_iter().zip(pooled) {
        assert!((shown - expected).abs() < ROUNDING, "{}: {pooled:?}", tile.text);
    }
    let [rate, low, high] = pooled;
    let shade = figure(&chart.legend[1].1);
    let limit = figure(&chart.legend.iter().find(|(class, _)| tile.is(class)).unwrap().1);
    assert!((limit - shade - ROUNDING..limit + ROUNDING).contains(&rate), "{tile:?}");

    let is_hatched = chart.with("hatch").any(|hatch| {
        hatch.attribute("x1") == tile.attribute("x") && hatch.attribute("y2") == tile.attribute("y")
    });
    if (high - low - shade).abs() > 2.0 * ROUNDING {
        assert_eq!(is_hatched, high - low > shade, "{tile:?}");
    }
}

fn assert_labels(chart: &Chart, tile: &Mark) {
    let cover = Cover::of(tile);
    let firsts = [
        ("x", "width", format!("+{}", cover.offsets[0])),
        ("y", "height", cover.cohorts[0].into()),
    ];
    for (axis, length, first) in firsts {
        let extent = tile.number(axis)..tile.number(axis) + tile.number(length);
        assert!(chart.with(axis).count() > 1);
        for label in chart.with(axis) {
            assert_eq!(extent.contains(&label.number(axis)), label.text == first, "{label:?}");
        }
    }
}

#[test]
fn tiles_are_the_cells_that_their_labels_name() {
    let mut random = Rng::with_seed(1);
    let activity = Log { days: 150, regulars: 300, joining: 12, segments: 2 }.record(&mut random);
    for backend in BACKENDS {
        let odd = offsets((0..150).filter(|_| random.bool()));
        for offsets in [Vec::new(), offsets(1..=90), offsets((5..=350).step_by(5)), odd] {
            println!("{backend} at {offsets:?}");
            assert_map(&Answer::new(
                &activity,
                backend,
                &Retention { offsets, ..Retention::default() },
            ));
        }
    }
}

#[test]
fn small_cohorts_on_a_sketch_pool_every_cell_and_look_uncertain() {
    let log = Log { days: 70, regulars: 20_000, joining: 60, segments: 2 };
    let activity = log.record(&mut Rng::with_seed(2));
    let answer = Answer::new(&activity, "hll-p10", &Retention::default());
    assert!(answer.fragment.contains("The interval spans half the users"));
    let chart = assert_map(&answer);
    assert!(chart.with("hatch").count() > 100 && chart.notes.contains("These are estimates"));

    let exact = assert_map(&Answer::new(&activity, "roaring", &Retention::default()));
    assert!(exact.with("hatch").count() == 0 && !exact.notes.contains("estimates"));
}
