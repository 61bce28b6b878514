use std::fmt;

/// Standard deviations on each side of a two-sided 95% normal interval.
pub const Z_95: f64 = 1.959_963_984_540_054;

/// A count of users, or a share of them, and its 95% interval, which has zero width when exact.
///
/// Always `0 <= low <= value <= high`.
///
/// ```
/// use cohortkit_core::Estimate;
///
/// let users = Estimate::normal(1000.0, 10.0);
/// assert!(users.contains(1015) && !users.is_exact());
/// assert_eq!(users.to_string(), "1000 (980 to 1020)");
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Estimate {
    /// The best single figure.
    pub value: f64,
    /// The interval's lower end.
    pub low: f64,
    /// The interval's upper end.
    pub high: f64,
}

impl Estimate {
    /// A count with no error.
    #[inline]
    pub fn exact(count: u64) -> Self {
        let value = count as f64;
        Self { value, low: value, high: value }
    }

    /// An estimate, with the ends widened to hold the value and nothing below zero.
    #[inline]
    pub fn new(value: f64, low: f64, high: f64) -> Self {
        let value = value.max(0.0);
        Self { value, low: low.min(value).max(0.0), high: high.max(value) }
    }

    /// An estimate whose error is normal, with this standard deviation.
    pub fn normal(value: f64, deviation: f64) -> Self {
        Self::new(value, value - Z_95 * deviation, value + Z_95 * deviation)
    }

    /// The size of a set of which `drawn` members were found, each having had this `chance`.
    ///
    /// The interval is the binomial score interval, which keeps its width when none were drawn.
    #[inline]
    pub fn scaled(drawn: f64, chance: f64) -> Self {
        let spread = Z_95 * Z_95 * (1.0 - chance);
        let centre = drawn + spread / 2.0;
        let margin = (spread * (drawn + spread / 4.0)).sqrt();
        // With none drawn, rounding must not lift the lower end off zero.
        let low = if drawn == 0.0 { 0.0 } else { ((centre - margin) / chance).max(drawn) };
        Self::new(drawn / chance, low, (centre + margin) / chance)
    }

    /// The share that `part` is of `whole`, with its Wilson interval, unless `whole` is 0.
    ///
    /// `observed` is the fraction of the population that `whole` makes up, or 0 if the population
    /// has no limit. The interval narrows to nothing as that nears 1: the finite-population correction.
    pub fn proportion(part: f64, whole: f64, observed: f64) -> Option<Self> {
        let z = Z_95 * (1.0 - observed).sqrt();
        let spread = z * z;
        let centre = (part + spread / 2.0) / (whole + spread);
        let margin = z / (whole + spread) * (part * (whole - part) / whole + spread / 4.0).sqrt();
        (whole > 0.0).then(|| Self::new(part / whole, centre - margin, (centre + margin).min(1.0)))
    }

    /// Whether the interval has zero width.
    pub fn is_exact(&self) -> bool {
        self.low == self.high
    }

    /// Whether the interval holds `truth`.
    pub fn contains(&self, truth: u64) -> bool {
        (self.low..=self.high).contains(&(truth as f64))
    }

    /// The sum of two counts whose errors are independent.
    pub fn plus(self, other: Self) -> Self {
        self.offset(other.value, other.value - other.low, other.high - other.value)
    }

    /// The sum of two counts, however their errors are related: the intervals are added end to end.
    pub fn and(self, other: Self) -> Self {
        Self::new(self.value + other.value, self.low + other.low, self.high + other.high)
    }

    /// The difference of two counts, never negative. The interval is conservative when the errors
    /// move together, as they do for sketches that share members and a hash.
    pub fn minus(self, other: Self) -> Self {
        self.offset(-other.value, other.high - other.value, other.value - other.low)
    }

    /// The overlap of two sets by inclusion-exclusion, from their counts and their union's.
    pub fn overlap(a: Self, b: Self, union: Self) -> Self {
        a.plus(b).minus(union).within(a, b)
    }

    /// Caps an overlap by the sizes of the two sets that it is part of.
    pub fn within(self, a: Self, b: Self) -> Self {
        let high = self.high.min(a.high).min(b.high);
        Self::new(self.value.min(a.value).min(b.value), self.low, high)
    }

    fn offset(self, by: f64, below: f64, above: f64) -> Self {
        let value = self.value + by;
        let below = (self.value - self.low).hypot(below);
        let above = (self.high - self.value).hypot(above);
        // Where the value is cut off at zero, the whole upper margin still applies.
        Self::new(value, value - below, value.max(0.0) + above)
    }
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_exact() {
            write!(f, "{}", self.value)
        } else {
            write!(f, "{:.0} ({} to {})", self.value, self.low.floor(), self.high.ceil())
        }
    }
}
