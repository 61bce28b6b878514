use std::time::{Duration, Instant};

use cohortkit_core::Result;

use crate::Latency;

/// Runs `once`, which does the work afresh and says how long its timed part took, until the times
/// are enough for a median: five runs, more while they are quick, and fewer only past `patience`.
pub fn repeat<T>(
    patience: Duration,
    mut once: impl FnMut() -> Result<(T, Duration)>,
) -> Result<(T, Latency)> {
    let start = Instant::now();
    let mut times = Vec::new();
    loop {
        let (result, time) = once()?;
        times.push(time);
        let enough = match start.elapsed() {
            elapsed if elapsed < patience.min(Duration::from_millis(30)) => 31,
            elapsed if elapsed < patience => 5,
            elapsed if elapsed < patience.saturating_mul(4) => 3,
            _ => 1,
        };
        if times.len() >= enough {
            return Ok((result, latency(times)));
        }
    }
}

pub fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
    let start = Instant::now();
    Ok((work()?, start.elapsed()))
}

pub fn latency(mut times: Vec<Duration>) -> Latency {
    times.sort_unstable();
    let quartile = |n: usize| {
        let position = (times.len() - 1) * n;
        (times[position / 4] + times[position.div_ceil(4)]).as_nanos() as u64 / 2
    };
    Latency {
        median_ns: quartile(2),
        p25_ns: quartile(1),
        p75_ns: quartile(3),
        samples: times.len(),
    }
}
