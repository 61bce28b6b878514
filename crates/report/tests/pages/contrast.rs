//! Holds the palette to WCAG's level AA.

use cohortkit_report::chart::{COLORS, STYLE};

/// The relative luminance of a colour in the light theme (0) or the dark one (1).
fn luminance(name: &str, theme: usize) -> f64 {
    let hex = STYLE.split(&format!("--{name}: #")).nth(theme + 1).expect(name);
    let channel = |at: usize| {
        let value = f64::from(u8::from_str_radix(&hex[at..at + 2], 16).unwrap()) / 255.0;
        if value <= 0.04045 { value / 12.92 } else { ((value + 0.055) / 1.055).powf(2.4) }
    };
    0.2126 * channel(0) + 0.7152 * channel(2) + 0.0722 * channel(4)
}

fn assert_contrast(front: &str, back: &str, least: f64) {
    for theme in 0..2 {
        let [a, b] = [front, back].map(|name| luminance(name, theme) + 0.05);
        let ratio = a.max(b) / a.min(b);
        assert!(ratio >= least, "{front} on {back} has {ratio:.2} in theme {theme}");
    }
}

#[test]
fn text_and_controls_stand_out_in_both_themes() {
    for back in ["page", "panel"] {
        (0..COLORS).for_each(|color| assert_contrast(&format!("s{color}"), back, 4.5));
        assert_contrast("ink", back, 4.5);
        assert_contrast("muted", back, 4.5);
        assert_contrast("edge", back, 3.0);
    }
    for shade in ["b0", "b1", "b2", "b3"] {
        assert_contrast("ink", shade, 4.5);
    }
    for shade in ["b4", "b5"] {
        assert_contrast("page", shade, 4.5);
    }
}
