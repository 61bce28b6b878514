use askama::Template;

use super::{
    Report,
    view::{Grid, Shown, View},
};
use crate::{PAGE_STYLE, chart};

/// A table stops at this many columns of figures, and at this many rows.
const MAX_COLUMNS: usize = 60;
const MAX_ROWS: usize = 2000;

#[derive(Template)]
#[template(path = "answer.html")]
struct Fragment<'a> {
    report: &'a Report<'a>,
    view: View,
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
    /// [`PAGE_STYLE`]. Users' text is escaped.
    pub fn html_fragment(&self) -> String {
        Fragment { report: self, view: (self.view)(MAX_COLUMNS) }.to_string()
    }

    /// The same as one page that needs no other file and runs no script.
    pub fn html(&self) -> String {
        let (title, styles) = (&self.title, [chart::STYLE, PAGE_STYLE]);
        Page { title, styles, fragment: self.html_fragment() }.to_string()
    }
}

impl Grid {
    /// What a page leaves out of it, if anything.
    fn omission(&self) -> Option<String> {
        let omitted =
            [(self.left_out, "columns"), (self.rows.len().saturating_sub(MAX_ROWS), "rows")];
        let omitted = omitted.iter().filter(|(count, _)| *count > 0);
        let omitted = Vec::from_iter(omitted.map(|(count, kind)| format!("{count} {kind}")));
        (!omitted.is_empty()).then(|| {
            format!("Not in this table: {}. --format csv has them all.", omitted.join(" and "))
        })
    }
}

impl Shown {
    fn shade(&self) -> Option<u8> {
        self.depth.map(|depth| (depth * 5.0).ceil() as u8)
    }
}
