use cohortkit_core::Time;
use cohortkit_events::Options;

use crate::{NINE_THIRTY, assert_refused, read, read_with};

fn time(text: &str, format: Option<&str>) -> Result<Time, String> {
    let options = Options { time_format: format.map(Into::into), ..Options::default() };
    read_with(&options, format!("user;time\n1;{text}").as_bytes()).map(|events| events[0].1)
}

fn column(dates: &[&str]) -> Result<Vec<Time>, String> {
    let events = read(format!("user,time\n1,{}", dates.join("\n1,")))?;
    Ok(events.into_iter().map(|event| event.1).collect())
}

#[test]
fn an_offset_makes_an_instant_and_its_lack_a_wall_clock_reading() {
    let instants = [
        "2026-06-01T09:30:00.999Z",
        "2026-06-01 09:30 UTC",
        "2026-06-01T15:15:00+05:45",
        "2026-06-01 05:30:00 -0400",
        "2026-06-01 05:30:00 -0400 EDT",
        "2026-06-01 09:30:00 +0000 UTC",
        "2026-06-01 11:30:00+02",
        "2026-06-01T11:30+02:00[Europe/Paris]",
        "Mon Jun 01 2026 11:30:00 GMT+0200 (Central European Summer Time)",
        "Mon Jun 01 09:30:00 +0000 2026",
        "1780306200,5",
        "1780306200999",
        "1.7803062E9",
    ];
    for text in instants {
        assert_eq!(time(text, None), Ok(Time::Utc(NINE_THIRTY)), "{text}");
    }
    let readings = [
        "2026-06-01T09:30",
        "2026/6/1 9:30",
        "2026.06.01 09:30",
        "20260601T093000",
        "Monday, June 1st, 2026 9:30 a.m.",
        "1 JUN 2026 9:30\u{202f}AM",
        "46174.395833",
    ];
    for text in readings {
        assert_eq!(time(text, None), Ok(Time::Local(NINE_THIRTY)), "{text}");
    }
    for text in ["2026-06-01", "20260601", "46174", "1 Jun 2026 12 AM", "01Jun2026"] {
        assert_eq!(time(text, None), Ok(Time::Local(NINE_THIRTY - 34_200)), "{text}");
    }
}

#[test]
fn a_format_reads_what_is_otherwise_refused() {
    assert_eq!(time("01/06/2026 09:30", Some("%d/%m/%Y %H:%M")), Ok(Time::Local(NINE_THIRTY)));
    assert_eq!(time("2026-06", Some("%Y-%m")), time("2026-06-01", None));
    let refused = [
        "01/06/2026",
        "13/13/2026",
        "2026060109",
        "2026-02-30",
        "2026-06-01 25:00:00",
        "2026-06-01 09830:00",
        "2026-06-01 09:3::00",
        "2026-06-01 13:00 PM",
        "2026-06-01[Asia/Tokyo]",
        "June 2026",
        "20605",
        "0",
    ];
    for text in refused {
        assert_refused(time(text, None), "--time-format");
    }
    assert_refused(time("1.78031E+12", None), "has been rounded");
    assert_refused(time("2026-06-01 09:30 CST", None), "--input-tz");
}

#[test]
fn one_date_settles_the_order_of_all() {
    assert_eq!(column(&["01/06/2026", "13/06/2026"]), column(&["2026-06-01", "2026-06-13"]));
    assert_eq!(column(&["01/06/2026", "06/13/2026"]), column(&["2026-01-06", "2026-06-13"]));
    assert_eq!(column(&["13.06.26", "1.7.26"]), column(&["2026-06-13", "2026-07-01"]));
    assert_eq!(column(&["05/05/2026"]), column(&["2026-05-05"]));
    assert_refused(
        column(&["2026-06-13", "01.06.2026 09:30", "02.06.2026 09:30"]),
        "line 3, column 2 (time): dates such as \"01.06.2026 09:30\" could have the day or the \
         month first, and no date in the column settles it: say which with --time-format \
         '%d.%m.%Y %H:%M' or '%m.%d.%Y %H:%M'",
    );
    assert_refused(column(&["26/06/01", "26/06/13"]), "--time-format '%d/%m/%y' or '%y/%m/%d'");
    assert_refused(
        column(&["13/06/2026", "06/14/2026"]),
        "line 3, column 2 (time): \"06/14/2026\" has the month first, but \"13/06/2026\" (log, line 2",
    );
}
