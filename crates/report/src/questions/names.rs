//! Shortens long names for a terminal, so that no two of them read the same.

use std::collections::{BTreeMap, BTreeSet};

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::view::Grid;

/// Cuts the middle out of each of a grid's names that is wider than `limit`. Names that would then
/// read the same are numbered, and a note for each is added to `footnotes`.
pub fn shorten_names(grid: &mut Grid, limit: usize, footnotes: &mut Vec<String>) {
    let mut alike = BTreeMap::<String, BTreeSet<String>>::new();
    for name in names(grid).filter(|name| name.width() > limit) {
        alike.entry(shorten(name, limit)).or_default().insert(name.clone());
    }
    let mut short_names = BTreeMap::new();
    for (short, group) in alike {
        let is_ambiguous = group.len() > 1;
        for name in group {
            let short =
                if is_ambiguous { numbered(&name, limit, footnotes) } else { short.clone() };
            short_names.insert(name, short);
        }
    }
    for name in names(grid) {
        if let Some(short) = short_names.get(name) {
            name.clone_from(short);
        }
    }
}

/// The columns' titles and the rows' names.
fn names(grid: &mut Grid) -> impl Iterator<Item = &mut String> {
    let count = grid.names;
    let cells = grid.rows.iter_mut().flat_map(move |row| row.cells.iter_mut().take(count));
    grid.header.iter_mut().chain(cells.map(|cell| &mut cell.text))
}

fn numbered(name: &str, limit: usize, footnotes: &mut Vec<String>) -> String {
    let number = format!("[{}]", footnotes.len() + 1);
    footnotes.push(format!("{number} {name}"));
    format!("{} {number}", shorten(name, limit - number.len() - 1))
}

/// Keeps both ends of a name, since names often differ only at the end.
fn shorten(name: &str, limit: usize) -> String {
    let head = String::from_iter(take_width(name.chars(), limit / 2));
    let mut tail = take_width(name.chars().rev(), limit - head.width() - 1);
    tail.reverse();
    format!("{head}…{}", String::from_iter(tail))
}

fn take_width(characters: impl Iterator<Item = char>, limit: usize) -> Vec<char> {
    let mut used = 0;
    let fits = |character: &char| {
        used += character.width().unwrap_or(1);
        used <= limit
    };
    characters.take_while(fits).collect()
}
