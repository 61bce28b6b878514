//! Zones, and dates beside times of day.

use crate::Folder;

fn log_at(times: &[&str]) -> Folder {
    let rows = times.iter().enumerate().map(|(user, time)| format!("{user},{time}\n"));
    Folder::with("log", &format!("user_id,timestamp\n{}", String::from_iter(rows)))
}

#[test]
fn a_format_that_ends_with_a_zone_reads_instants() {
    let folder = log_at(&["2026-06-15T23:30:00Z", "2026-06-15T18:30:00-05:00"]);
    for ending in ["Z", "%z", "%:z", "%Z"] {
        let flags = format!("log --tz Europe/Berlin --time-format '%Y-%m-%dT%H:%M:%S{ending}'");
        assert_eq!(folder.active(&flags), "06-16=2");
    }
}

#[test]
fn a_zones_own_abbreviations_are_read() {
    let folder = log_at(&["2026-01-15 23:30:00 EST", "Mon Jun 15 23:30:00 EDT 2026"]);
    assert_eq!(folder.active("log --tz America/New_York"), "01-15=1 06-15=1");
    assert_eq!(folder.active("log --input-tz America/New_York"), "01-16=1 06-16=1");
    // This is the second 01:30 of the night on which the clocks go back.
    let repeated = log_at(&["2026-11-01 01:30:00 EST"]);
    assert_eq!(repeated.active("log --input-tz America/New_York --period hour"), "11-01T06=1");
    let elsewhere = log_at(&["2026-01-15 23:30:00 CST"]);
    assert_eq!(elsewhere.active_as_advised("log", "--input-tz America/Chicago"), "01-16=1");
}

#[test]
fn times_with_no_offset_are_read_in_the_input_zone_and_bare_dates_stay() {
    let flags = "log --tz America/New_York --input-tz UTC";
    let folder = log_at(&["2026-06-01 23:00:00", "2026-06-02 00:00:00", "2026-06-02 02:00:00"]);
    assert_eq!(folder.active(flags), "06-01=3");
    assert_eq!(log_at(&["2026-06-02", "20260602", "2 June 2026"]).active(flags), "06-02=3");
    let day_first = log_at(&["02/06/2026 01:00", "13/06/2026 12:00"]);
    assert_eq!(day_first.active(flags), "06-01=1 06-13=1");
}

#[test]
fn a_date_is_joined_to_the_time_beside_it() {
    let folder =
        Folder::with("log", "user_id,date,time\na,2026-06-15,23:30:00\nb,2026-06-16,8:00\n");
    let hours = "06-15T23=1 06-16T08=1";
    assert_eq!(folder.active("log --period hour"), hours);
    assert_eq!(folder.active("log --period hour --time 2+3"), hours);
    folder.refuses("cohortkit active log --period hour --time date", "--time date+time");
    folder.refuses("cohortkit active log --period hour --time time", "--time date+time");
    assert_eq!(folder.active("log --period hour --time date+time"), hours);
}

#[test]
fn a_whole_time_beside_its_date_is_read_alone() {
    let folder =
        Folder::with("log", "user,event_date,event_time\na,2026-06-15,2026-06-15 23:30:00\n");
    assert_eq!(folder.active("log --period hour"), "06-15T23=1");
}
