//! Forecasting a series of counts, with a range.
//!
//! This is a Poisson regression. A period's expected count is its exposure, times a shape of time,
//! times a factor for its place in the rhythm, such as its weekday. Given the shape, the best factors
//! have a closed form, so every candidate shape can simply be tried.
//!
//! Shapes that fit a short series about equally well may lead far apart. Each is therefore weighed by
//! its prior and its fit. The forecast is their weighted mean, and the range holds 95% of the weight.

use cohortkit_core::Z_95;

use super::shapes::{Candidate, Shape};

/// No real series follows a shape more closely than this share, however large its counts are.
const LEAST_SCATTER: f64 = 0.02;

/// How far a level drifts from any shape in one length of the series: a relative standard deviation.
const DRIFT: f64 = 0.03;

/// The most that neighbouring residuals are taken to be correlated.
const MOST_CORRELATION: f64 = 0.9;

/// Curves with less than this share of the greatest weight are left out.
const NEGLIGIBLE_WEIGHT: f64 = 1e-9;

/// One end of a range, or the best single figure within it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Low,
    Likely,
    High,
}

/// The counts of consecutive periods. There must be at least one.
pub struct Series {
    pub counts: Vec<f64>,
    /// What each count is out of, such as the users who could have been active.
    pub exposures: Vec<f64>,
    /// The time of the first count, in periods. It must be above 0.
    pub first_time: f64,
    /// The lengths of the rhythms that it may have, in ascending order.
    pub rhythms: &'static [usize],
}

/// The rates of the periods that follow a series: counts for each unit of exposure.
pub struct Forecast {
    low: Vec<f64>,
    likely: Vec<f64>,
    high: Vec<f64>,
}

impl Forecast {
    pub fn rates(&self, side: Side) -> &[f64] {
        match side {
            Side::Low => &self.low,
            Side::Likely => &self.likely,
            Side::High => &self.high,
        }
    }
}

/// A shape that has been fitted to a series.
struct Curve {
    candidate: Candidate,
    /// One for each place in the rhythm.
    factors: Vec<f64>,
    /// Twice the log-likelihood by which it falls short of a perfect fit.
    deviance: f64,
}

/// Where one curve leads.
struct Outcome<'a> {
    curve: &'a Curve,
    weight: f64,
    /// The logarithm of the sum of its future rates.
    log_total: f64,
}

impl Series {
    /// The rates of this many more periods.
    pub fn forecast(&self, candidates: &[Candidate], ahead: usize) -> Forecast {
        let curves = self.fit_with_best_rhythm(candidates);
        let dispersion = self.dispersion(best(&curves));
        let outcomes = self.outcomes(&curves, dispersion, ahead);
        if outcomes.is_empty() {
            let zeros = vec![0.0; ahead];
            return Forecast { low: zeros.clone(), likely: zeros.clone(), high: zeros };
        }
        let weight: f64 = outcomes.iter().map(|it| it.weight).sum();
        let likely = outcomes.iter().map(|it| it.weight * it.log_total).sum::<f64>() / weight;

        // Besides its shape, a forecast's level is uncertain: it was counted, and it will drift.
        let recent_count: f64 = self.counts[self.first_recent()..].iter().sum();
        let lengths_ahead = ahead as f64 / self.counts.len() as f64;
        let level_variance = dispersion / recent_count.max(1.0) + DRIFT * DRIFT * lengths_ahead;
        let margin = |end: &Outcome| (end.log_total - likely).hypot(Z_95 * level_variance.sqrt());

        let low = quantile(&outcomes, 0.025 * weight);
        let median = quantile(&outcomes, 0.5 * weight);
        let high = quantile(&outcomes, 0.975 * weight);
        Forecast {
            low: self.rates_that_total(low.curve, ahead, (likely - margin(low)).exp()),
            likely: self.rates_that_total(median.curve, ahead, likely.exp()),
            high: self.rates_that_total(high.curve, ahead, (likely + margin(high)).exp()),
        }
    }

    /// Fits every candidate. A rhythm is used if it improves the best fit by more than its factors
    /// would by chance, which is the Bayesian information criterion.
    fn fit_with_best_rhythm(&self, candidates: &[Candidate]) -> Vec<Curve> {
        let periods = self.counts.len() as f64;
        let criterion = |curves: &[Curve]| {
            let best = best(curves);
            let scatter = (best.deviance / periods).max(self.least_dispersion());
            periods * scatter.ln() + best.factors.len() as f64 * periods.ln()
        };
        let fit_all = |rhythm| Vec::from_iter(candidates.iter().map(|&it| self.fit(it, rhythm)));
        let mut chosen = fit_all(1);
        for &rhythm in self.rhythms.iter().filter(|&&rhythm| rhythm < self.counts.len()) {
            let curves = fit_all(rhythm);
            if criterion(&curves) < criterion(&chosen) {
                chosen = curves;
            }
        }
        chosen
    }

    fn fit(&self, candidate: Candidate, rhythm: usize) -> Curve {
        let unscaled = |(period, exposure)| exposure * self.shape_at(candidate.shape, period);
        let unscaled = Vec::from_iter(self.exposures.iter().enumerate().map(unscaled));
        let factor = |place: usize| {
            let sum = |values: &[f64]| values[place..].iter().step_by(rhythm).sum::<f64>();
            super::share(sum(&self.counts), sum(&unscaled))
        };
        let factors = Vec::from_iter((0..rhythm).map(factor));
        let mut deviance = 0.0;
        for (period, &count) in self.counts.iter().enumerate().filter(|(_, count)| **count > 0.0) {
            let expected = factors[period % rhythm] * unscaled[period];
            deviance += 2.0 * count * (count / expected).ln();
        }
        Curve { candidate, factors, deviance }
    }

    /// How many times the counts' variance about a curve is that of pure chance.
    fn dispersion(&self, curve: &Curve) -> f64 {
        let residual = |(period, count): (usize, &f64)| {
            let expected = self.expected(curve, period);
            super::share(count - expected, expected.sqrt())
        };
        let residuals = Vec::from_iter(self.counts.iter().enumerate().map(residual));
        let squares: f64 = residuals.iter().map(|residual| residual * residual).sum();
        let freedom = self.counts.len().saturating_sub(curve.factors.len() + 1).max(1);
        // A holiday or a campaign moves many periods together, so they count as fewer.
        let products: f64 = residuals.windows(2).map(|pair| pair[0] * pair[1]).sum();
        let correlation = super::share(products, squares).clamp(0.0, MOST_CORRELATION);
        let inflation = (1.0 + correlation) / (1.0 - correlation);
        (squares / freedom as f64 * inflation).max(self.least_dispersion())
    }

    fn least_dispersion(&self) -> f64 {
        let mean = self.counts.iter().sum::<f64>() / self.counts.len() as f64;
        (mean * LEAST_SCATTER * LEAST_SCATTER).max(1.0)
    }

    /// Where the plausible curves lead, in ascending order. Those that lead to nothing are left out.
    fn outcomes<'a>(&self, curves: &'a [Curve], dispersion: f64, ahead: usize) -> Vec<Outcome<'a>> {
        let least_deviance = best(curves).deviance;
        let mut outcomes = Vec::new();
        for curve in curves {
            let likelihood = ((least_deviance - curve.deviance) / (2.0 * dispersion)).exp();
            if likelihood < NEGLIGIBLE_WEIGHT {
                continue;
            }
            let total = self.future(curve, ahead).sum::<f64>() * self.recent_level(curve);
            if total > 0.0 {
                let weight = curve.candidate.prior * likelihood;
                outcomes.push(Outcome { curve, weight, log_total: total.ln() });
            }
        }
        outcomes.sort_by(|a, b| a.log_total.total_cmp(&b.log_total));
        outcomes
    }

    /// The recent counts over what a curve expects of them. A forecast starts from that level,
    /// since no shape follows all of a real series. Adding one to each keeps a quiet spell of a
    /// sparse series from ending it.
    fn recent_level(&self, curve: &Curve) -> f64 {
        let recent = self.first_recent()..self.counts.len();
        let counted: f64 = self.counts[recent.clone()].iter().sum();
        let expected: f64 = recent.map(|period| self.expected(curve, period)).sum();
        (counted + 1.0) / (expected + 1.0)
    }

    /// The first period of the last third, which is cut to whole rhythms and has at least one.
    fn first_recent(&self) -> usize {
        let periods = self.counts.len();
        let rhythm = self.rhythms.first().copied().unwrap_or(1);
        periods.saturating_sub((periods / 3 / rhythm).max(1) * rhythm)
    }

    /// A curve's future rates, scaled to add up to `total`.
    fn rates_that_total(&self, curve: &Curve, ahead: usize, total: f64) -> Vec<f64> {
        let scale = total / self.future(curve, ahead).sum::<f64>();
        self.future(curve, ahead).map(|rate| rate * scale).collect()
    }

    fn future(&self, curve: &Curve, ahead: usize) -> impl Iterator<Item = f64> {
        let first = self.counts.len();
        (first..first + ahead).map(move |period| self.rate(curve, period))
    }

    fn expected(&self, curve: &Curve, period: usize) -> f64 {
        self.exposures[period] * self.rate(curve, period)
    }

    fn rate(&self, curve: &Curve, period: usize) -> f64 {
        curve.factors[period % curve.factors.len()] * self.shape_at(curve.candidate.shape, period)
    }

    fn shape_at(&self, shape: Shape, period: usize) -> f64 {
        let end = self.first_time + self.counts.len() as f64 - 0.5;
        shape.at((self.first_time + period as f64) / end)
    }
}

fn best(curves: &[Curve]) -> &Curve {
    let best = curves.iter().min_by(|a, b| a.deviance.total_cmp(&b.deviance));
    best.expect("every list of candidates has the steady shape")
}

/// The first of some sorted outcomes at which their weights add up to `weight`.
fn quantile<'a>(outcomes: &'a [Outcome], weight: f64) -> &'a Outcome<'a> {
    let mut so_far = 0.0;
    let reached = outcomes.iter().find(|outcome| {
        so_far += outcome.weight;
        so_far >= weight
    });
    reached.unwrap_or(&outcomes[outcomes.len() - 1])
}
