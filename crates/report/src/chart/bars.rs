use std::fmt::Write;

use cohortkit_core::Estimate;

use super::escape;

const WIDTH: f64 = 480.0;
const PITCH: f64 = 46.0;

/// The characters that fit above a bar.
const MAX_LABEL: usize = 68;

/// One bar of a funnel, or one variant of an experiment.
#[derive(Debug, Clone)]
pub struct Bar {
    /// Its name, on the left.
    pub name: String,
    /// Its figure in words, on the right.
    pub figure: String,
    /// Its length, if it has one. An interval is drawn as a whisker.
    pub length: Option<Estimate>,
    /// Which of the style sheet's colours.
    pub color: usize,
}

/// Horizontal bars from zero, of which the longest fills the width.
pub fn bars(bars: &[Bar], title: &str) -> String {
    let longest = bars.iter().filter_map(|bar| bar.length).map(|length| length.high);
    let scale = (WIDTH - 1.0) / longest.fold(f64::MIN_POSITIVE, f64::max).max(1e-9);
    let mut svg = format!(
        r#"<svg class="chart" viewBox="0 0 {WIDTH} {}" role="img" aria-label="{}">"#,
        bars.len() as f64 * PITCH + 4.0,
        escape(title)
    );
    for (position, Bar { name, figure, length, color }) in bars.iter().enumerate() {
        let room = MAX_LABEL.saturating_sub(figure.chars().count() + 4);
        let cut = name.chars().take(room).chain(name.chars().nth(room).map(|_| '…'));
        let (cut, y) = (String::from_iter(cut), position as f64 * PITCH + 20.0);
        _ = write!(
            svg,
            r#"<text class="label" y="{y}">{}</text><text class="label" x="{WIDTH}" y="{y}" text-anchor="end">{}</text><path class="b0" d="M0 {}h{WIDTH}v20H0"/>"#,
            escape(&cut),
            escape(figure),
            y + 6.0,
        );
        if let Some(length) = length {
            let [value, low, high] = [length.value, length.low, length.high].map(|end| end * scale);
            _ = write!(
                svg,
                r#"<path class="bar s{}" d="M0 {}h{value:.1}v20H0"/>"#,
                color % 8,
                y + 6.0
            );
            if !length.is_exact() {
                let y = y + 11.0;
                _ = write!(
                    svg,
                    r#"<path class="whisker" d="M{low:.1} {y}v10m0-5H{high:.1}m0-5v10" fill="none"/>"#
                );
            }
        }
    }
    svg + "</svg>"
}
