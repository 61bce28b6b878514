//! Sizes, times and shares as people write them.

use cohortkit_core::{Error, Result};

/// `1.23 MB`, in powers of 1000.
pub fn bytes(bytes: u64) -> String {
    scaled(bytes as f64, &["B", "kB", "MB", "GB", "TB", "PB"])
}

/// `4.56 ms`.
pub fn duration(nanoseconds: u64) -> String {
    scaled(nanoseconds as f64, &["ns", "µs", "ms", "s"])
}

/// `0.81%`, from a fraction. Only zero reads as `0%`.
pub fn percent(fraction: f64) -> String {
    match fraction * 100.0 {
        0.0 => "0%".into(),
        ..0.001 => "<0.001%".into(),
        percent @ ..0.1 => trimmed(percent, 3) + "%",
        percent @ ..10.0 => trimmed(percent, 2) + "%",
        percent => trimmed(percent, 1) + "%",
    }
}

/// `1,234,567`.
pub fn count(count: u64) -> String {
    let digits = count.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    Vec::from_iter(groups).join(",")
}

fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        (value, unit) = (value / 1000.0, unit + 1);
    }
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{} {}", trimmed(value, decimals), units[unit])
}

fn trimmed(value: f64, decimals: usize) -> String {
    let text = format!("{value:.decimals$}");
    if decimals == 0 { text } else { text.trim_end_matches('0').trim_end_matches('.').into() }
}

/// Reads `4096`, `64MB` or `1.5GiB`.
pub fn parse_bytes(text: &str) -> Result<u64> {
    let scale = |unit: &str| {
        let unit = unit.strip_suffix('b').unwrap_or(unit);
        let (prefix, base) =
            unit.strip_suffix('i').map_or((unit, 1000_f64), |prefix| (prefix, 1024.0));
        Some(base.powi(["", "k", "m", "g", "t"].iter().position(|&known| known == prefix)? as i32))
    };
    parse(text, scale, "a size such as 64MB or 1.5GiB").map(|bytes| bytes.round() as u64)
}

/// Reads `250us`, `10ms`, `2s`, `5m` or `1h`, as nanoseconds.
pub fn parse_duration(text: &str) -> Result<u64> {
    let scale = |unit: &str| match unit {
        "ns" => Some(1.0),
        "us" | "µs" => Some(1e3),
        "ms" => Some(1e6),
        "s" => Some(1e9),
        "m" | "min" => Some(60e9),
        "h" => Some(3600e9),
        _ => None,
    };
    parse(text, scale, "a time with its unit, such as 10ms, 2s or 5m").map(|ns| ns.round() as u64)
}

/// Reads `0.02` or `2%`, as a fraction.
pub fn parse_share(text: &str) -> Result<f64> {
    const EXPECTED: &str = "a share below 1, such as 0.02 or 2%";
    let is_percent = text.trim_end().ends_with('%');
    let share = parse(text, |unit| matches!(unit, "" | "%").then_some(1.0), EXPECTED)?;
    match share {
        ..=100.0 if is_percent => Ok(share / 100.0),
        ..1.0 => Ok(share),
        _ => Err(Error::Invalid(format!("expected {EXPECTED}"))),
    }
}

/// Reads `0.05`, `5%` or `200%`, as a fraction of the earlier figure.
pub fn parse_growth(text: &str) -> Result<f64> {
    parse_share(text)
        .or_else(|_| parse(text, |unit| (unit == "%").then_some(0.01), "a percentage, such as 5%"))
}

/// Reads `20000`, `20_000`, `20k`, `2M` or `1e9`.
pub fn parse_count(text: &str) -> Result<u64> {
    const EXPECTED: &str = "a whole number, such as 20000, 20k or 2M";
    let scale = |unit: &str| {
        Some(1000_f64.powi(["", "k", "m", "b"].iter().position(|&known| known == unit)? as i32))
    };
    let count = parse(text, scale, EXPECTED)?;
    let is_whole = (count - count.round()).abs() < 1e-4;
    is_whole
        .then_some(count.round() as u64)
        .ok_or_else(|| Error::Invalid(format!("expected {EXPECTED}")))
}

fn parse(text: &str, scale: impl Fn(&str) -> Option<f64>, expected: &str) -> Result<f64> {
    let text = text.trim().replace('_', "").to_lowercase();
    let (number, unit) =
        text.split_at(text.rfind(|c: char| c.is_ascii_digit()).map_or(0, |last| last + 1));
    let value =
        number.parse::<f64>().ok().zip(scale(unit.trim())).map(|(number, scale)| number * scale);
    value
        .filter(|value| (0.0..1e19).contains(value))
        .ok_or_else(|| Error::Invalid(format!("expected {expected}")))
}
