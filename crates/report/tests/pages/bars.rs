use cohortkit_analytics::{AbTest, Funnel, Scope};
use cohortkit_core::Estimate;
use fastrand::Rng;

use crate::{
    answers::{Answer, EVENTS, Log, for_random_logs, offsets},
    svg::{Chart, Mark},
};

/// The marks of each bar, from the top.
fn bars(chart: &Chart) -> Vec<&[Mark]> {
    chart.marks.chunk_by(|a, b| a.group == b.group).filter(|marks| marks[0].group > 0).collect()
}

fn words(bar: &[Mark], class: &str) -> String {
    bar.iter().filter(|mark| mark.is(class)).map(|mark| mark.text.as_str()).collect()
}

/// Asserts that a bar has this whole name and this share, and that its words do not overlap.
fn assert_bar(chart: &Chart, bar: &[Mark], name: &str, share: Option<Estimate>) {
    assert_eq!(words(bar, "name"), name);
    let find = |class| bar.iter().find(|mark| mark.is(class));
    let figure = find("figure").unwrap();
    for line in bar.iter().filter(|mark| mark.is("name")) {
        let beside = if line.number("y") == figure.number("y") { &*figure.text } else { "" };
        // At 12 pixels, a phone has room for 25 wide characters, or twice as many narrow ones.
        let columns = unicode_width::UnicodeWidthStr::width(&*format!("{}{beside}", line.text));
        assert!(columns <= 50, "{line:?}");
    }

    let Some(share) = share else { return assert!(find("bar").is_none()) };
    let scale = chart.scale("x");
    scale.assert_reads(find("bar").unwrap().number("width"), share.value);
    if share.high - share.low > 0.01 {
        scale.assert_reads(find("whisker").unwrap().number("x1"), share.low);
        scale.assert_reads(find("whisker").unwrap().number("x2"), share.high);
        assert!(chart.notes.contains("Whiskers"));
    }
}

#[test]
fn a_funnel_has_a_bar_for_each_step() {
    for_random_logs(|activity, backend, _| {
        // A HyperLogLog cannot answer a funnel.
        let backend = backend.replace("hll-p10", "set");
        let steps = EVENTS.map(String::from).into();
        let question = Funnel { steps, scope: Scope::by("group"), ..Funnel::default() };
        let answer = Answer::new(activity, &backend, &question);
        let charts = Chart::all(&answer.fragment);
        assert!(charts.len() >= 2);
        for chart in &charts {
            let rows = answer.rows_with(&[("segment", &chart.caption)]);
            assert_eq!(bars(chart).len(), rows.len());
            for (bar, row) in bars(chart).into_iter().zip(&rows) {
                let name = format!("{}. {}", row.text("step"), row.text("event"));
                // The first step is all of itself, however uncertain its count is.
                let is_first = row.text("step") == "1";
                let rate = row.rate(rows[0].number("users"));
                assert_bar(
                    chart,
                    bar,
                    &name,
                    if is_first { Some(Estimate::exact(1)) } else { rate },
                );
            }
        }
    });
}

#[test]
fn an_experiment_has_every_offset_and_variant_on_one_scale() {
    for_random_logs(|activity, backend, _| {
        // A sketch cannot answer an A/B test.
        let backend = if backend.starts_with("sample") { backend } else { "set" };
        let mut question = AbTest::by("group");
        question.retention.offsets = offsets([0, 1, 2, 3, 5, 8, 13, 21, 34, 55]);
        let answer = Answer::new(activity, backend, &question);
        let charts = Chart::all(&answer.fragment);
        assert_eq!(charts.len(), 10);
        for chart in &charts {
            let offset = chart.caption.strip_prefix("Retained at day ").unwrap();
            let rows = answer.rows_with(&[("offset", offset)]);
            assert_eq!(bars(chart).len(), rows.len());
            assert_eq!(chart.scale("x").highest(), charts[0].scale("x").highest());
            for (bar, row) in bars(chart).into_iter().zip(rows) {
                assert_bar(chart, bar, row.text("variant"), row.rate(None));
            }
        }
    });
}

#[test]
fn an_offset_that_nobody_has_reached_reads_not_yet() {
    let log = Log { days: 5, regulars: 100, joining: 5, segments: 2 };
    let answer = Answer::new(&log.record(&mut Rng::with_seed(1)), "set", &AbTest::by("group"));
    let chart = &Chart::all(&answer.fragment)[1];
    assert_eq!(Vec::from_iter(chart.with("figure").map(|it| &it.text)), ["not yet"; 2]);
    assert_eq!(answer.fragment.matches("<td>not yet</td>").count(), 4);
    assert_eq!(answer.table.matches("not yet").count(), 4);
}
