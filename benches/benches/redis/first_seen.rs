//! First-seen on a Bloom filter, beside one pipelined `BITFIELD` for each event.

use cohortkit_benches::group;
use cohortkit_core::{Ids, hash_id};
use cohortkit_live::FirstSeen;
use cohortkit_redis::Counting;
use cohortkit_testkit::{RedisServer, random};
use criterion::{BatchSize, Criterion};

use crate::{connect, moved, plain};

const CAPACITY: u64 = 507_000_000;
const KNOWN: u64 = 1_000_000;
const BATCH: u64 = 50_000;

/// The textbook filter for 1%, in two strings, since one holds too few bits.
const HASHES: u64 = 7;
const STRING_BITS: u64 = CAPACITY * 959 / 100 / 2;

type Open = fn(&RedisServer) -> Mark;
type Mark = Box<dyn FnMut(&Ids, &[u64]) -> Vec<bool>>;

fn ours(server: &RedisServer, has_event_ids: bool) -> Mark {
    let store = connect(server, Counting::Fetch).bloom_filters(CAPACITY, 0.01).unwrap();
    let mut first_seen = FirstSeen::durable(store).unwrap();
    first_seen.preload(&users(0..KNOWN)).unwrap();
    first_seen.commit().unwrap();
    Box::new(move |users, event_ids| {
        let marks = match has_event_ids {
            true => first_seen.mark_events(users, event_ids),
            false => first_seen.mark(users),
        };
        first_seen.commit().and(marks).unwrap()
    })
}

fn by_bitfield(server: &RedisServer) -> Mark {
    let mut connection = plain(server);
    let mut mark = move |users: &Ids, _: &[u64]| {
        let mut marks = Vec::new();
        for users in Vec::from_iter(users.iter()).chunks(10_000) {
            let mut pipeline = redis::pipe();
            for user in users {
                let (first, step) = (user.fingerprint(), hash_id(user.fingerprint()));
                pipeline.cmd("BITFIELD").arg(step >> 63);
                for nth in 0..HASHES {
                    let bit = first.wrapping_add(step.wrapping_mul(nth)) % STRING_BITS;
                    pipeline.arg(("SET", "u1", bit, 1));
                }
            }
            let before: Vec<Vec<bool>> = pipeline.query(&mut connection).unwrap();
            marks.extend(before.iter().map(|bits| bits.contains(&false)));
        }
        marks
    };
    mark(&users(0..KNOWN), &[]);
    Box::new(mark)
}

fn users(numbers: impl IntoIterator<Item = u64>) -> Ids {
    Ids::from_iter(&Vec::from_iter(numbers.into_iter().map(|number| format!("user-{number}"))))
}

/// Batches of users and event ids, with whether each user is new. No new one comes twice.
fn batches(percent_new: u64) -> impl Iterator<Item = (Ids, Vec<u64>, Vec<bool>)> {
    (percent_new << 20..).map(move |batch| {
        let event_ids = Vec::from_iter(batch * BATCH..(batch + 1) * BATCH);
        let numbers = event_ids.iter().zip(random(batch)).map(|(event, draw)| {
            if draw % 100 < percent_new { KNOWN + event } else { draw / 100 % KNOWN }
        });
        let numbers = Vec::from_iter(numbers);
        let are_new = numbers.iter().map(|&number| number >= KNOWN).collect();
        (users(numbers), event_ids, are_new)
    })
}

pub fn bench(criterion: &mut Criterion) {
    let libraries: [(_, Open); 3] = [
        ("cohortkit", |server| ours(server, false)),
        ("cohortkit-event-ids", |server| ours(server, true)),
        ("BITFIELD", by_bitfield),
    ];
    for (library, open) in libraries {
        let mut ready = None;
        for percent_new in [1, 10, 100] {
            let (work, mut is_checked) = (format!("redis-first-seen/{percent_new}"), false);
            let mut batches = batches(percent_new);
            group(criterion, work.clone(), BATCH).bench_function(library, |bencher| {
                let (server, mark) = ready.get_or_insert_with(|| {
                    let server = RedisServer::start(&[]);
                    let mark = open(&server);
                    (server, mark)
                });
                let mut next = || batches.next().unwrap();
                if !std::mem::replace(&mut is_checked, true) {
                    let ((users, event_ids, are_new), before) = (next(), moved(server));
                    assert!(mark(&users, &event_ids) == are_new, "{library} is wrong");
                    let moved = (moved(server) - before) / BATCH;
                    cohortkit_benches::note(&work, library, [("moved", moved)]);
                }
                bencher.iter_batched_ref(
                    next,
                    |(users, ids, _)| mark(users, ids),
                    BatchSize::PerIteration,
                );
            });
        }
    }
}
