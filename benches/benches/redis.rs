//! Our Redis bitmaps beside the usual recipe, one plain bitmap for each set, on a server of this
//! benchmark's own. Each checks its answer, and notes its memory and traffic beside criterion's files.

use std::{cell::LazyCell, time::Duration};

use cohortkit_benches::{Sets, group};
use cohortkit_compare::{IdKind, Workload};
use cohortkit_core::{Key, Period, Query, Store, Unit};
use cohortkit_redis::{Counting, Options, Redis};
use cohortkit_testkit::RedisServer;
use criterion::{BatchSize, Criterion};
use redis::Connection;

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

fn connect(server: &RedisServer, counting: Counting) -> Redis {
    Redis::connect(&server.url(), &Options { counting, ..Options::default() }).unwrap()
}

fn load_ours(server: &RedisServer, sets: &Sets) {
    let mut store = connect(server, Counting::Fetch).bitmaps().unwrap();
    store
        .fit(&sets.cohorts.iter().flatten().step_by(4).map(|&id| u64::from(id)).collect())
        .unwrap();
    for (is_cohort, index, ids) in each(sets) {
        let ids = store.resolve(&ids.iter().map(|&id| u64::from(id)).collect()).unwrap();
        store.insert(&key(is_cohort, index), &ids).unwrap();
        store.record(Period { unit: Unit::Week, index: index as i32 }).unwrap();
    }
    store.commit().unwrap();
}

fn matrix_ours(store: &dyn Store) -> Vec<Vec<u64>> {
    let mut query = Query::default();
    for index in 0..PERIODS {
        let (cohort, active) = (query.key(key(true, index)), query.key(key(false, index)));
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

fn plain(server: &RedisServer) -> Connection {
    redis::Client::open(server.url()).unwrap().get_connection().unwrap()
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
            let moved = || {
                ["input", "output"]
                    .map(|way| server.info::<u64>(&format!("total_net_{way}_bytes")).unwrap())
            };
            let (mut matrix, before) = (matrix(&server), moved());
            assert!(matrix() == sets.truth, "{library} is wrong");
            let moved = moved().iter().sum::<u64>() - before.iter().sum::<u64>();
            cohortkit_benches::note(work, library, [("memory", memory), ("moved", moved)]);
            (server, matrix)
        });
        bencher.iter(&mut *matrix);
    });
}

fn main() {
    let mut criterion = cohortkit_benches::criterion(Duration::from_secs(2));
    for ids in [IdKind::Sequential, IdKind::Shuffled] {
        let workload = |users| Workload { users, periods: PERIODS, ids, ..Workload::default() };
        let (work, sets) =
            (&*format!("redis-matrix/{ids}"), LazyCell::new(|| Sets::new(workload(20_000_000))));
        for (library, counting) in
            [("cohortkit", Counting::Fetch), ("cohortkit-server", Counting::Server)]
        {
            bench_matrix(
                &mut criterion,
                (work, library),
                &sets,
                || loaded(|server| load_ours(server, &sets)),
                |server| {
                    let store = connect(server, counting).bitmaps().unwrap();
                    move || matrix_ours(&store)
                },
            );
        }
        bench_matrix(
            &mut criterion,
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
            &mut criterion,
            format!("redis-load/{ids}"),
            each(&sets).map(|set| set.2.len() as u64).sum(),
        );
        let empty = || server.run::<()>("FLUSHALL");
        group.bench_function("cohortkit", |bencher| {
            bencher.iter_batched(empty, |()| load_ours(&server, &sets), BatchSize::PerIteration);
            assert!(
                matrix_ours(&connect(&server, Counting::Fetch).bitmaps().unwrap()) == sets.truth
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
    criterion.final_summary();
}
