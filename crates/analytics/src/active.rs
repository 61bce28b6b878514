use cohortkit_core::{Error, Estimate, Key, Query, Result, SetId, Store};

use crate::Timeline;

/// The users active in each run of `window` periods, from the run that starts the timeline to the
/// one that ends it. A run with a missing period is `None`.
///
/// The cost does not grow with the window. The timeline is cut into blocks of that length, and each
/// run is the end of one block joined to the beginning of the next (van Herk, 1992).
pub fn active_users(
    store: &dyn Store,
    timeline: Timeline,
    window: usize,
) -> Result<Vec<Option<Estimate>>> {
    if window == 0 {
        return Err(Error::Invalid("a window is at least one period".into()));
    }
    let mut query = Query::default();
    let periods: Vec<SetId> =
        timeline.periods().map(|period| query.key(Key::active(period))).collect();
    for (index, block) in periods.chunks_exact(window).enumerate() {
        let mut ends = block.to_vec();
        for position in (0..window - 1).rev() {
            ends[position] = query.union(ends[position + 1], block[position]);
        }
        query.count(ends[0]);

        let mut beginning = None;
        for (&end, &next) in ends[1..].iter().zip(&periods[(index + 1) * window..]) {
            let longer = beginning.map_or(next, |beginning| query.union(beginning, next));
            let run = query.union(end, longer);
            query.count(run);
            beginning = Some(longer);
        }
    }
    Ok(store.run(&query)?.counts)
}
