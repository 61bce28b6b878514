use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::{Report, cell::Shown, medium::Medium, names::shorten_names, view::Grid};
use crate::table::wrap;

/// Backgrounds from the 256-colour palette, pale to deep blue, each with a legible foreground.
const SHADES: [(u8, u8); 7] =
    [(255, 16), (195, 16), (153, 16), (117, 16), (75, 16), (32, 16), (25, 231)];

/// The most columns of figures when the width is unknown.
const MAX_COLUMNS: usize = 400;

/// A long table has its header again after this many rows.
const ROWS_PER_HEADER: usize = 40;

/// What the output can show.
#[derive(Debug, Clone, Copy, Default)]
pub struct Terminal {
    /// Its columns. Long names are shortened, and figures that do not fit are left out, with a note.
    pub width: Option<usize>,
    /// Whether to shade cells with ANSI colours.
    pub color: bool,
}

impl Report<'_> {
    /// Writes aligned tables and their notes.
    pub fn write_table(&self, mut out: impl Write, terminal: Terminal) -> io::Result<()> {
        let say = |sentence: &str| wrap("", &printable(sentence), terminal.width);
        let columns = terminal.width.map_or(MAX_COLUMNS, |width| width / 4 + 1);
        let medium = Medium::Terminal { columns };
        let mut view = (self.view)(medium);
        write!(out, "{}{}", say(&self.title), say(&self.subtitle()))?;
        let mut left_out = 0;
        for grid in &mut view.grids {
            if let Some(width) = terminal.width {
                let longest_name = (width / (2 + grid.names)).max(16);
                shorten_names(grid, longest_name, &mut view.notes);
            }
            write!(
                out,
                "\n{}",
                if grid.title.is_empty() { String::new() } else { say(&grid.title) }
            )?;
            let widths = widths(grid, terminal.width);
            left_out = left_out.max(grid.left_out.len() + grid.header.len() - widths.len());
            write_grid(&mut out, grid, &widths, terminal.color)?;
        }
        let left_out = (left_out > 0)
            .then(|| format!("Columns that do not fit: {left_out}. --format csv has them all."));
        writeln!(out)?;
        for note in view.all_notes().iter().chain(&left_out).chain(&self.all_warnings(medium)) {
            out.write_all(say(note).as_bytes())?;
        }
        out.flush()
    }
}

/// The width of each column that fits, with the gap that parts it from the next.
fn widths(grid: &Grid, room: Option<usize>) -> Vec<usize> {
    // A matrix is packed more tightly, since every column counts.
    let gap = if grid.header.len() > 9 { 1 } else { 2 };
    let width = |column: usize| {
        let cells = grid.rows.iter().filter_map(|row| row.cells.get(column));
        let texts = cells
            .flat_map(|cell| [&*cell.text, if grid.shows_details { &cell.detail } else { "" }]);
        let titles = [&*grid.header[column]];
        let width = texts.chain(titles).map(|text| printable(text).width()).fold(3, usize::max);
        if column < grid.names { width + usize::from(column > 0) * 2 } else { width + gap }
    };
    let mut used = 0;
    let fits = |&(column, width): &(usize, usize)| {
        used += width;
        column <= grid.names || room.is_none_or(|room| used <= room)
    };
    (0..grid.header.len()).map(width).enumerate().take_while(fits).map(|fitted| fitted.1).collect()
}

fn write_grid(out: &mut impl Write, grid: &Grid, widths: &[usize], color: bool) -> io::Result<()> {
    let mut line = |cells: &[Shown], part: fn(&Shown) -> &str| {
        let mut line = String::new();
        for (column, (cell, &width)) in cells.iter().zip(widths).enumerate() {
            let is_name = column < grid.names;
            let gap = if is_name { usize::from(column > 0) * 2 } else { 1 };
            let text = printable(part(cell));
            let space = " ".repeat((width - gap).saturating_sub(text.width()));
            let gap = &"  "[..gap];
            let padded = if is_name { [gap, &text, &space] } else { [gap, &space, &text] }.concat();
            line += &match cell.depth.filter(|_| color) {
                None => padded,
                Some(depth) => {
                    let shade = ((depth * SHADES.len() as f64) as usize).min(SHADES.len() - 1);
                    let (background, foreground) = SHADES[shade];
                    format!("\x1b[48;5;{background};38;5;{foreground}m{padded}\x1b[0m")
                }
            };
        }
        writeln!(out, "{}", line.trim_end())
    };
    let header = Vec::from_iter(grid.header.iter().map(Shown::text));
    let per_header =
        if grid.rows.len() > ROWS_PER_HEADER * 3 / 2 { ROWS_PER_HEADER } else { usize::MAX };
    line(&header, |cell| &cell.text)?;
    for (position, row) in grid.rows.iter().enumerate() {
        if position > 0 && position % per_header == 0 {
            line(&header, |cell| &cell.text)?;
        }
        line(&row.cells, |cell| &cell.text)?;
        if grid.shows_details && row.cells.iter().any(|cell| !cell.detail.is_empty()) {
            line(&row.cells, |cell| &cell.detail)?;
        }
    }
    Ok(())
}

/// Text that cannot command the terminal or reorder a line.
pub fn printable(text: &str) -> String {
    let is_command =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.replace(is_command, "\u{fffd}")
}
