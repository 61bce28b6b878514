//! What linear charts share: round ticks, the choice of labels, and figures in words.

use cohortkit_core::Estimate;

use super::text;

/// The least space between two labels along an axis, in pixels.
const LABEL_GAP: f64 = 10.0;

/// About five round values from zero, of which the last is at least `highest`.
pub fn ticks(highest: f64, least_step: f64) -> Vec<f64> {
    let step = round_up((highest / 5.0).max(least_step));
    let steps = (highest / step - 1e-9).ceil().max(1.0) as u32;
    (0..=steps).map(|tick| step * f64::from(tick)).collect()
}

/// The least of 1, 2, 5, 10 and so on, either way, that is at least `least`.
fn round_up(least: f64) -> f64 {
    let decade = 10_f64.powf(least.log10().floor());
    let mut candidates = [1.0, 2.0, 5.0].into_iter().map(|factor| factor * decade);
    candidates.find(|&step| step >= least * 0.999_999).unwrap_or(decade * 10.0)
}

/// The indexes of the labels to show along a horizontal axis, given each one's centre. They do not
/// overlap, and lie between 0 and `width`.
pub fn labels_that_fit(labels: &[String], centres: &[f64], width: f64) -> Vec<usize> {
    let span = centres.last().zip(centres.first()).map_or(0.0, |(last, first)| last - first);
    let spacing = span / centres.len().saturating_sub(1).max(1) as f64;
    // Every second or fifth label reads better than every third, if the labels are numbers.
    let needed = (text::widest(labels) + LABEL_GAP) / spacing.max(0.001);
    let stride = if needed > 100.0 { needed.ceil() } else { round_up(needed.max(1.0)) };

    let mut shown = Vec::new();
    let mut free_from = 0.0;
    for (index, label) in labels.iter().enumerate().step_by(stride as usize) {
        let half = text::width(label) / 2.0;
        if centres[index] - half >= free_from && centres[index] + half <= width {
            shown.push(index);
            free_from = centres[index] + half + LABEL_GAP;
        }
    }
    shown
}

/// A figure for a tooltip: `12%`, or with an interval, `about 12% (10% to 14%)`.
pub fn describe(figure: Estimate, format: impl Fn(f64) -> String) -> String {
    if figure.is_exact() {
        return format(figure.value);
    }
    format!("about {} ({} to {})", format(figure.value), format(figure.low), format(figure.high))
}
