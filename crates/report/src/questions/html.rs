use askama::Template;
use cohortkit_analytics::Calendar;

use super::{
    Report,
    cell::Shown,
    medium::Medium,
    view::{Grid, Row, View, span},
};
use crate::{PAGE_STYLE, chart};

/// A table has its newest periods, as many as fit in this many rows.
const MAX_ROWS: usize = 2000;

#[derive(Template)]
#[template(path = "answer.html")]
struct Fragment<'a> {
    report: &'a Report<'a>,
    medium: Medium,
    view: &'a View,
    tables: Vec<PageTable<'a>>,
}

#[derive(Template)]
#[template(path = "answer_page.html")]
struct Page<'a> {
    title: &'a str,
    styles: [&'a str; 2],
    fragment: String,
}

impl Report<'_> {
    /// The heading, charts, tables and notes, for a page that has [`chart::STYLE`] and
    /// [`PAGE_STYLE`]. Users' text is escaped. Its advice names the dashboard's controls.
    pub fn html_fragment(&self) -> String {
        self.fragment(Medium::Dashboard)
    }

    /// The same as one page that needs no other file and runs no script. Its advice names flags.
    pub fn html(&self) -> String {
        let fragment = self.fragment(Medium::Page);
        Page { title: &self.title, styles: [chart::STYLE, PAGE_STYLE], fragment }.to_string()
    }

    fn fragment(&self, medium: Medium) -> String {
        let view = (self.view)(medium);
        let table = |grid| PageTable::new(grid, &self.catalog.calendar, medium);
        let tables = view.grids.iter().map(table).collect();
        Fragment { report: self, medium, view: &view, tables }.to_string()
    }
}

/// The part of a grid that a page shows.
struct PageTable<'a> {
    grid: &'a Grid,
    rows: Vec<&'a Row>,
    /// Says what is left out and where to get it, if anything is.
    omission: Option<String>,
}

impl<'a> PageTable<'a> {
    fn new(grid: &'a Grid, calendar: &Calendar, medium: Medium) -> Self {
        let (earlier, kept) = grid.rows.split_at(first_kept(&grid.rows));
        let mut periods = Vec::from_iter(kept.chunk_by(|a, b| a.period == b.period));
        if grid.is_newest_first {
            periods.reverse();
        }

        let mut omitted = Vec::new();
        if let Some(dates) = span(calendar, earlier.iter().filter_map(|row| row.period)) {
            omitted.push(format!("the rows of {dates}"));
        }
        match &grid.left_out[..] {
            [] => {}
            [only] => omitted.push(format!("the column {only}")),
            [first, .., last] => omitted.push(format!("the columns from {first} to {last}")),
        }
        let omission = (!omitted.is_empty()).then(|| {
            format!("Not in this table: {}. {} has them all.", omitted.join(", and "), medium.csv())
        });
        Self { grid, rows: periods.into_iter().flatten().collect(), omission }
    }
}

/// The index of the first row that a page keeps. A period is kept whole, with all its segments, and
/// the newest is kept however many rows it has.
fn first_kept(rows: &[Row]) -> usize {
    let newest = rows.iter().rev().find_map(|row| row.period);
    let Some(overflowing) = rows.iter().rev().nth(MAX_ROWS) else { return 0 };
    let is_left_out = |row: &&Row| row.period <= overflowing.period && row.period < newest;
    rows.iter().take_while(is_left_out).count()
}

impl Shown {
    fn shade(&self) -> Option<u8> {
        self.depth.map(|depth| (depth * 5.0).ceil() as u8)
    }
}
