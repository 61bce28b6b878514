use comfy_table::{CellAlignment, presets};

/// Text in rows and columns. The first column holds names, and the rest figures.
#[derive(Debug, Clone, Default)]
pub struct Table {
    /// The columns' titles.
    pub header: Vec<String>,
    /// Each row's cells.
    pub rows: Vec<Vec<String>>,
}

impl Table {
    /// A table with these titles and no rows.
    pub fn new(header: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { header: header.into_iter().map(Into::into).collect(), rows: Vec::new() }
    }

    /// Aligned, with no borders.
    pub fn to_text(&self) -> String {
        let mut table = comfy_table::Table::new();
        table.load_style(presets::NOTHING).set_header(&self.header).add_rows(&self.rows);
        table
            .column_iter_mut()
            .skip(1)
            .for_each(|column| column.set_cell_alignment(CellAlignment::Right));
        table.trim_fmt() + "\n"
    }

    /// Whether any column after the first has figures, and not only words.
    pub(crate) fn has_figures(&self) -> bool {
        (1..self.header.len()).any(|column| self.holds_figures(column))
    }

    fn holds_figures(&self, column: usize) -> bool {
        self.rows
            .iter()
            .filter_map(|row| row.get(column))
            .any(|cell| cell.starts_with(|first: char| !first.is_alphabetic()))
    }

    /// A Markdown table.
    pub fn to_markdown(&self) -> String {
        let line = |cells: &Vec<String>| {
            format!(
                "| {} |\n",
                Vec::from_iter(cells.iter().map(|cell| escape_markdown(cell))).join(" | ")
            )
        };
        let rule = format!(
            "| --- |{}\n",
            String::from_iter((1..self.header.len()).map(|column| if self.holds_figures(column) {
                " ---: |"
            } else {
                " --- |"
            }))
        );
        line(&self.header) + &rule + &String::from_iter(self.rows.iter().map(line))
    }
}

/// A sentence after `lead`, in lines of at most `width`, the later ones indented to match.
pub(crate) fn wrap(lead: &str, sentence: &str, width: Option<usize>) -> String {
    let (mut text, mut used) = (lead.to_owned(), lead.len());
    for word in sentence.split(|character: char| character == ' ' || character.is_control()) {
        if used > lead.len() && width.is_some_and(|width| used + word.chars().count() > width) {
            (text, used) = (format!("{}\n{:2$}", text.trim_end(), "", lead.len()), lead.len());
        }
        (text, used) = (text + word + " ", used + word.chars().count() + 1);
    }
    format!("{}\n", text.trim_end())
}

/// Each distinct reason, in order, with the names that have it joined by commas.
pub(crate) fn names_by_reason<'a>(
    named: impl Iterator<Item = (&'a str, String)>,
) -> Vec<(String, String)> {
    let mut groups: Vec<(String, String)> = Vec::new();
    for (name, reason) in named {
        match groups.iter_mut().find(|(known, _)| *known == reason) {
            Some((_, names)) => *names += &format!(", {name}"),
            None => groups.push((reason, name.into())),
        }
    }
    groups
}

/// Keeps text from being read as Markdown or HTML.
pub(crate) fn escape_markdown(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if r"\`*[]<>|&~".contains(character) {
            escaped.push('\\');
        }
        escaped.push(if character.is_control() { ' ' } else { character });
    }
    escaped
}

/// Rows as CSV, after `header`. Structs bring their own.
pub(crate) fn csv<R: serde::Serialize>(header: &str, rows: impl IntoIterator<Item = R>) -> String {
    let mut writer = csv::Writer::from_writer(Vec::from(header));
    rows.into_iter().for_each(|row| writer.serialize(row).expect("the rows are flat and alike"));
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into()
}
