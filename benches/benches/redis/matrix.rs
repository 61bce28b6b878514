//! Our Redis bitmaps beside the usual recipe, one plain bitmap for each set.

use std::cell::LazyCell;

use cohortkit_benches::{Sets, group};
use cohortkit_compare::{IdKind, Workload};
use cohortkit_core::{Key, Period, Query, Store, Unit};
use cohortkit_redis::Counting;
use cohortkit_testkit::RedisServer;
use criterion::{BatchSize, Criterion};
use redis::Connection;

use crate::{connect, moved, plain};

const PERIODS: usize = 52;

fn key(is_cohort: bool, index: usize) -> Key {
    let period = Period { unit: Unit::Week, index: index as i32 };
    if is_cohort { Key::signup(period) } else { Key::active(period) }
}

/// Each set, with whether it is a cohort and its period.
fn each(sets: &Sets) -> impl Iterator<Item = (bool, usize, &Vec<u32>)> {
    let of = |is_cohort, sets| {
        <[_]>::iter(sets).enumerate().map(move |(index, ids)| (is_cohort, index, ids))
    };
    of(true, &sets.cohorts).chain(of(false, &sets.periods))
}

/// Whether a store has the cohorts, as with `ingest --signups`, or finds them from the periods.
#[derive(Clone, Copy, PartialEq)]
enum Cohorts {
    Stored,
    Derived,
}

fn load_ours(server: &RedisServer, sets: &Sets, cohorts: Cohorts) {
    let mut store = connect(server, Counting::Fetch).bitmaps().unwrap();
    store
        .fit(&sets.cohorts.iter().flatten().step_by(4).map(|&id| u64::from(id)).collect())
        .unwrap();
    for (is_cohort, index, ids) in each(sets).filter(|set| !set.0 || cohorts == Cohorts::Stored) {
        let ids = store.resolve(&ids.iter().map(|&id| u64::from(id)).collect()).unwrap();
        store.insert(&key(is_cohort, index), &ids).unwrap();
        store.record(Period { unit: Unit::Week, index: index as i32 }).unwrap();
    }
    store.commit().unwrap();
}

fn matrix_ours(store: &dyn Store, cohorts: Cohorts) -> Vec<Vec<u64>> {
    let mut query = Query::default();
    let mut earlier = query.key(Key::Known);
    for index in 0..PERIODS {
        let active = query.key(key(false, index));
        let cohort = match cohorts {
            Cohorts::Stored => query.key(key(true, index)),
            Cohorts::Derived => {
                let cohort = query.difference(active, earlier);
                earlier = query.union(earlier, active);
                cohort
            }
        };
        query.row(cohort, index..PERIODS);
        query.column(active);
    }
    let answer = store.run(&query).unwrap();
    let row = |row| {
        (0..PERIODS)
            .map(|column| answer.cell(row, column).map_or(0, |cell| cell.value as u64))
            .collect()
    };
    (0..PERIODS).map(row).collect()
}

fn load_by_setbit(connection: &mut Connection, sets: &Sets) {
    for (is_cohort, index, ids) in each(sets) {
        let key = format!("{is_cohort}:{index}");
        for ids in ids.chunks(10_000) {
            let mut pipeline = redis::pipe();
            ids.iter().for_each(|&id| _ = pipeline.setbit(&key, id as usize, true).ignore());
            pipeline.exec(connection).unwrap();
        }
    }
}

/// The strings that `SETBIT` would leave, without the spare room that growing them leaves too.
fn load_whole(connection: &mut Connection, sets: &Sets) {
    for (is_cohort, index, ids) in each(sets) {
        let mut bits = vec![0_u8; ids.last().map_or(0, |&last| last as usize / 8 + 1)];
        ids.iter().for_each(|&id| bits[id as usize / 8] |= 0x80 >> (id % 8));
        redis::cmd("SET").arg(format!("{is_cohort}:{index}")).arg(bits).exec(connection).unwrap();
    }
}

fn matrix_by_bitop(connection: &mut Connection) -> Vec<Vec<u64>> {
    let mut pipeline = redis::pipe();
    for (cohort, period) in
        (0..PERIODS).flat_map(|cohort| (cohort..PERIODS).map(move |period| (cohort, period)))
    {
        pipeline
            .bit_and("both", [format!("true:{cohort}"), format!("false:{period}")].as_slice())
            .ignore()
            .bitcount("both");
    }
    let mut counts =
        pipeline.del("both").ignore().query::<Vec<u64>>(connection).unwrap().into_iter();
    let mut row = |cohort| {
        (0..PERIODS)
            .map(|period| if period < cohort { 0 } else { counts.next().unwrap() })
            .collect()
    };
    (0..PERIODS).map(&mut row).collect()
}

/// A server with the sets loaded, and the memory that they take.
fn loaded(load: impl FnOnce(&RedisServer)) -> (RedisServer, u64) {
    let server = RedisServer::start(&[]);
    let before = server.info::<u64>("used_memory").unwrap();
    load(&server);
    let bytes = server.info::<u64>("used_memory").unwrap() - before;
    (server, bytes)
}

/// Checks one matrix, notes the server's memory and the bytes that it moved, and times it.
fn bench_matrix<F: FnMut() -> Vec<Vec<u64>>>(
    criterion: &mut Criterion,
    (work, library): (&str, &str),
    sets: &LazyCell<Sets, impl FnOnce() -> Sets>,
    prepare: impl Fn() -> (RedisServer, u64),
    matrix: impl Fn(&RedisServer) -> F,
) {
    let mut ready = None;
    group(criterion, work.into(), 1).bench_function(library, |bencher| {
        let (_, matrix) = ready.get_or_insert_with(|| {
            let (server, memory) = prepare();
            let (mut matrix, before) = (matrix(&server), moved(&server));
            assert!(matrix() == sets.truth, "{library} is wrong");
            let moved = moved(&server) - before;
            cohortkit_benches::note(work, library, [("memory", memory), ("moved", moved)]);
            (server, matrix)
        });
        bencher.iter(&mut *matrix);
    });
}

pub fn bench(criterion: &mut Criterion) {
    for ids in [IdKind::Sequential, IdKind::Shuffled] {
        let workload = |users| Workload { users, periods: PERIODS, ids, ..Workload::default() };
        let (work, sets) =
            (&*format!("redis-matrix/{ids}"), LazyCell::new(|| Sets::new(workload(20_000_000))));
        for (library, counting, cohorts) in [
            ("cohortkit", Counting::Fetch, Cohorts::Derived),
            ("cohortkit-stored", Counting::Fetch, Cohorts::Stored),
            ("cohortkit-server", Counting::Server, Cohorts::Stored),
        ] {
            bench_matrix(
                criterion,
                (work, library),
                &sets,
                || loaded(|server| load_ours(server, &sets, cohorts)),
                |server| {
                    let store = connect(server, counting).bitmaps().unwrap();
                    move || matrix_ours(&store, cohorts)
                },
            );
        }
        bench_matrix(
            criterion,
            (work, "BITOP"),
            &sets,
            || loaded(|server| load_whole(&mut plain(server), &sets)),
            |server| {
                let mut connection = plain(server);
                move || matrix_by_bitop(&mut connection)
            },
        );

        let (sets, server) =
            (Sets::new(workload(200_000)), LazyCell::new(|| RedisServer::start(&[])));
        let mut group = group(
            criterion,
            format!("redis-load/{ids}"),
            each(&sets).map(|set| set.2.len() as u64).sum(),
        );
        let empty = || server.run::<()>("FLUSHALL");
        group.bench_function("cohortkit", |bencher| {
            bencher.iter_batched(
                empty,
                |()| load_ours(&server, &sets, Cohorts::Stored),
                BatchSize::PerIteration,
            );
            assert!(
                matrix_ours(&connect(&server, Counting::Fetch).bitmaps().unwrap(), Cohorts::Stored)
                    == sets.truth
            );
        });
        group.bench_function("SETBIT", |bencher| {
            bencher.iter_batched(
                empty,
                |()| load_by_setbit(&mut plain(&server), &sets),
                BatchSize::PerIteration,
            );
            assert!(matrix_by_bitop(&mut plain(&server)) == sets.truth);
        });
    }
}
