//! The decoration around tables that SQL clients print, and around Markdown's.

use super::{header::Header, spaces};

/// The corners with which a drawn box begins.
const TOP_LEFT_CORNERS: [&str; 4] = ["┌", "┏", "╭", "╔"];

/// Whether a table is drawn with Unicode lines, as DuckDB, SQLite and ClickHouse draw theirs.
pub fn is_boxed(text: &[u8]) -> bool {
    let is_top = |line: &[u8]| {
        let line = line.trim_ascii_start();
        TOP_LEFT_CORNERS.iter().any(|corner| line.starts_with(corner.as_bytes()))
    };
    spaces::lines(text).take(Header::ROWS).any(is_top)
}

/// Turns a drawn table into one separated by `|`, in place. Horizontal lines become spaces, so a
/// rule becomes an empty row, and a header that is set into the top rule becomes a plain one.
pub fn unbox(text: &mut [u8]) {
    for start in 0..text.len().saturating_sub(2) {
        // These are the bytes of U+2500 to U+257F.
        let [0xe2, 0x94 | 0x95, _] = text[start..start + 3] else { continue };
        let character = &mut text[start..start + 3];
        let is_horizontal = ["─", "━", "═", "╌"].iter().any(|line| line.as_bytes() == character);
        character.copy_from_slice(if is_horizontal { b"   " } else { b"|  " });
    }
}

/// Whether a record only decorates its table: a rule, a count of rows, or a row of column types.
pub fn is_decoration(record: &[u8], delimiter: Option<u8>) -> bool {
    // Backticks close a Markdown fence, and some systems end a file with Ctrl-Z.
    let is_rule = |&byte: &u8| {
        byte.is_ascii_whitespace() || Some(byte) == delimiter || b"\"-+=:|`\x1a".contains(&byte)
    };
    if record.iter().all(is_rule) {
        return true;
    }
    matches!(delimiter, None | Some(b'|')) && is_type_row(record) || is_footer(record)
}

/// Recognises `(3 rows)`, `3 rows in set (0.01 sec)`, `3 Row(s) produced` and `Time: 0.4 ms`.
fn is_footer(record: &[u8]) -> bool {
    let Ok(line) = str::from_utf8(record) else { return false };
    let line = line.trim_matches(|c: char| c.is_whitespace() || "|(".contains(c));
    let mut words = line.split_whitespace();
    let (Some(first), Some(second)) = (words.next(), words.next()) else { return false };
    let noun = second.trim_end_matches([')', '.']).to_ascii_lowercase();
    let is_count = first.parse::<u64>().is_ok() && ["row", "rows", "row(s"].contains(&&*noun);
    let is_timing = first == "Time:" && second.parse::<f64>().is_ok();
    // DuckDB writes "(40 shown)" when it has left rows out, and then the table is not the whole log.
    (is_count || is_timing) && !line.contains('|') && !line.contains("shown")
}

/// Recognises the row under DuckDB's header, such as `| varchar | timestamp |`.
fn is_type_row(record: &[u8]) -> bool {
    const TYPES: &[&str] = &[
        "varchar", "int", "uint", "uuid", "date", "time", "boolean", "double", "float", "decimal",
        "json", "struct", "map", "enum", "blob",
    ];
    let is_type = |field: &[u8]| {
        let field = field.trim_ascii();
        field.is_empty() || TYPES.iter().any(|name| field.starts_with(name.as_bytes()))
    };
    record.starts_with(b"|") && record.split(|&byte| byte == b'|').all(is_type)
}
