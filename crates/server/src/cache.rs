//! Answers by their whole question. One is computed by one caller at a time, and again in the
//! background for as long as it is asked for.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use axum::body::Bytes;
use tokio::{sync::Semaphore, time::sleep};

use crate::{
    app::Pool,
    lock,
    reply::{Failure, Reply},
};

const MAX_ENTRIES: usize = 1024;

/// Questions that are computed at once, each on several threads, and those that may wait for that.
const RUNNING: usize = 2;
const WAITING: usize = 64;

/// An answer that nobody asks for is dropped after this long, or after one refresh if that is longer.
const IDLE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Answer {
    pub body: Bytes,
    /// It holds every write that was acknowledged before this.
    pub begun: Instant,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Found {
    Hit,
    Miss,
    /// The last try at refreshing it failed.
    Stale,
}

impl Found {
    pub const ALL: [Self; 3] = [Self::Hit, Self::Miss, Self::Stale];

    pub fn name(self) -> &'static str {
        ["hit", "miss", "stale"][self as usize]
    }
}

pub struct Cache {
    entries: Mutex<HashMap<String, Arc<Entry>>>,
    max_bytes: usize,
    refresh: Duration,
    pool: Pool,
    queue: Semaphore,
    /// By [`Found`].
    pub lookups: [AtomicU64; 3],
    pub computations: AtomicU64,
}

struct Entry {
    compute: Box<dyn Fn() -> Reply<Vec<u8>> + Send + Sync>,
    /// Held while computing.
    turn: Arc<tokio::sync::Mutex<()>>,
    state: Mutex<State>,
}

struct State {
    answer: Option<Answer>,
    /// Of the last try, with when that ended.
    failure: Option<(Instant, Failure)>,
    asked: Instant,
}

impl Cache {
    pub fn new(max_bytes: usize, refresh: Duration) -> Self {
        let (entries, lookups, computations) = Default::default();
        let (pool, queue) = (Pool::new(RUNNING), Semaphore::new(RUNNING + WAITING));
        Self { entries, max_bytes, refresh, pool, queue, lookups, computations }
    }

    /// A fresh answer is one that was begun after this call.
    pub async fn get(
        self: &Arc<Self>,
        key: String,
        must_be_fresh: bool,
        compute: impl Fn() -> Reply<Vec<u8>> + Send + Sync + 'static,
    ) -> Reply<(Answer, Found)> {
        let now = Instant::now();
        let new = || {
            let state = State { answer: None, failure: None, asked: now }.into();
            Arc::new(Entry { compute: Box::new(compute), turn: Arc::default(), state })
        };
        let entry = lock(&self.entries).entry(key).or_insert_with(new).clone();
        let (held, found) = {
            let mut state = lock(&entry.state);
            state.asked = now;
            (state.answer.clone(), if state.failure.is_some() { Found::Stale } else { Found::Hit })
        };
        let (answer, found) = match held.filter(|_| !must_be_fresh) {
            Some(answer) => (Ok(answer), found),
            None => (self.compute(entry, must_be_fresh).await, Found::Miss),
        };
        self.lookups[found as usize].fetch_add(1, Relaxed);
        Ok((answer?, found))
    }

    /// Its entries, and their bytes.
    pub fn size(&self) -> (usize, usize) {
        let entries = lock(&self.entries);
        (entries.len(), entries.iter().map(|(key, entry)| entry.bytes(key)).sum())
    }

    /// Refreshes one answer at a time, the longest due first, and rests about as long as it works.
    pub async fn keep_fresh(self: Arc<Self>) {
        loop {
            self.trim();
            let due = {
                let entries = lock(&self.entries);
                let tried = entries.values().filter_map(|entry| Some((entry.tried()?, entry)));
                let oldest = tried.min_by_key(|(tried, _)| *tried);
                oldest.filter(|(tried, _)| tried.elapsed() >= self.refresh).map(|it| it.1.clone())
            };
            let (start, mut rest) = (Instant::now(), (self.refresh / 10).min(IDLE / 60));
            if let Some(entry) = due
                && self.compute(entry, true).await.is_ok()
            {
                rest = start.elapsed().min(self.refresh);
            }
            sleep(rest).await;
        }
    }

    async fn compute(self: &Arc<Self>, entry: Arc<Entry>, must_be_fresh: bool) -> Reply<Answer> {
        let (now, turn) = (Instant::now(), entry.turn.clone().lock_owned().await);
        // Whoever had the turn before may have done the work.
        match &*lock(&entry.state) {
            State { answer: Some(answer), .. } if !must_be_fresh || answer.begun >= now => {
                return Ok(answer.clone());
            }
            State { failure: Some((ended, failure)), .. } if *ended >= now => {
                return Err(failure.clone());
            }
            _ => {}
        }
        let busy = |_| Failure::unavailable("too many questions are waiting");
        let (_place, cache) = (self.queue.try_acquire().map_err(busy)?, self.clone());
        let work = move || {
            cache.computations.fetch_add(1, Relaxed);
            let begun = Instant::now();
            let outcome = (entry.compute)();
            let outcome =
                outcome.map(|body| Answer { body: body.into_boxed_slice().into(), begun });
            entry.settle(&outcome);
            drop((turn, entry));
            cache.trim();
            outcome
        };
        self.pool.run(work).await
    }

    /// Keeps the answers that were asked for last, as far as there is room.
    fn trim(&self) {
        let mut entries = lock(&self.entries);
        let mut all = Vec::from_iter(entries.drain().map(|(key, entry)| {
            let asked = lock(&entry.state).asked;
            (asked.elapsed(), key, entry)
        }));
        all.sort_unstable_by_key(|(idle, ..)| *idle);
        let mut room = self.max_bytes;
        for (idle, key, entry) in all {
            let is_kept = match (entry.tried(), room.checked_sub(entry.bytes(&key))) {
                // Only those who wait for its first answer have it too.
                (None, _) => Arc::strong_count(&entry) > 1,
                (_, Some(left)) if entries.len() < MAX_ENTRIES && idle < IDLE.max(self.refresh) => {
                    room = left;
                    true
                }
                _ => false,
            };
            entries.extend(is_kept.then_some((key, entry)));
        }
    }
}

impl Entry {
    /// An old answer outlasts a store that is away, but not a question that has become wrong.
    fn settle(&self, outcome: &Reply<Answer>) {
        let mut state = lock(&self.state);
        state.failure = outcome.as_ref().err().map(|failure| (Instant::now(), failure.clone()));
        if !outcome.as_ref().is_err_and(|failure| failure.status.is_server_error()) {
            state.answer = outcome.as_ref().ok().cloned();
        }
    }

    /// When it was last computed or tried, if it has an answer.
    fn tried(&self) -> Option<Instant> {
        let state = lock(&self.state);
        let begun = state.answer.as_ref()?.begun;
        Some(state.failure.as_ref().map_or(begun, |(ended, _)| *ended))
    }

    /// The question is held too, and is about as large as its key.
    fn bytes(&self, key: &str) -> usize {
        2 * key.len() + lock(&self.state).answer.as_ref().map_or(0, |answer| answer.body.len())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use tokio::task::{JoinSet, yield_now};

    use super::*;

    fn cache(bytes: usize) -> Arc<Cache> {
        Arc::new(Cache::new(bytes, IDLE))
    }

    #[tokio::test]
    async fn simultaneous_misses_compute_once_even_if_the_first_gives_up() {
        for outcome in [Ok(vec![7]), Err(Failure::unavailable("away"))] {
            let (cache, (release, gate), mut asks) = (cache(100), mpsc::channel(), JoinSet::new());
            let gate = Arc::new(Mutex::new(gate));
            let handles = Vec::from_iter((0..20).map(|_| {
                let (cache, gate, outcome) = (cache.clone(), gate.clone(), outcome.clone());
                let compute = move || lock(&gate).recv().map(|()| outcome.clone()).unwrap();
                asks.spawn(async move { cache.get("key".into(), false, compute).await.is_ok() })
            }));
            yield_now().await;
            handles[0].abort();
            assert!(asks.join_next().await.unwrap().is_err());
            (0..20).for_each(|_| release.send(()).unwrap());
            assert_eq!(asks.join_all().await, [outcome.is_ok(); 19]);
            assert_eq!(cache.computations.load(Relaxed), 1);
        }
    }

    #[tokio::test]
    async fn the_least_recently_asked_goes_and_an_oversized_answer_displaces_nothing() {
        let cache = cache(250);
        let mut found = String::new();
        for key in ["a", "b", "a", "c", "huge", "a", "c", "b"] {
            let compute = move || Ok(vec![0; 100 * key.len()]);
            found += &cache.get(key.into(), false, compute).await.unwrap().1.name()[..1];
            assert!(cache.size().1 <= 250);
        }
        assert_eq!(found, "mmhmmhhm");
    }

    #[tokio::test]
    async fn questions_past_the_queue_are_turned_away() {
        let (cache, mut asks) = (cache(1 << 20), JoinSet::new());
        let (release, released) = mpsc::channel::<()>();
        let released = Arc::new(Mutex::new(released));
        for key in 0..=RUNNING + WAITING {
            let (cache, released) = (cache.clone(), released.clone());
            let compute = move || Ok(lock(&released).iter().map(|()| 0).collect());
            asks.spawn(async move { cache.get(key.to_string(), false, compute).await.is_ok() });
        }
        assert!(!asks.join_next().await.unwrap().unwrap());
        drop(release);
        assert_eq!(asks.join_all().await, [true; RUNNING + WAITING]);
    }
}
