//! A service's tasks that track one event a call, beside one awaited `SETBIT` for each.

use cohortkit_benches::group;
use cohortkit_client::{Active, Client, Event, Unit};
use cohortkit_testkit::RedisServer;
use criterion::Criterion;
use redis::{AsyncTypedCommands, aio::MultiplexedConnection};
use tokio::{runtime::Runtime, task::JoinSet};

const TASKS: u64 = 64;
const EVENTS_PER_TASK: u64 = 1_000;
const EVENTS: u64 = TASKS * EVENTS_PER_TASK;

/// The ids are shuffled within this many. It is a power of two, so an odd step visits them all.
const USERS: u64 = 1 << 22;
const STEP: u64 = 2_654_435_761;

/// One way to record that a user was active.
trait Recipe: Clone + Send + 'static {
    fn record(&mut self, user: u64) -> impl Future<Output = ()> + Send;

    /// Waits until the server has all that was recorded.
    async fn finish(&self);

    async fn count_users(&mut self) -> u64;
}

impl Recipe for Client {
    async fn record(&mut self, user: u64) {
        self.track(Event::now(user)).unwrap();
    }

    async fn finish(&self) {
        self.flush().await.unwrap();
    }

    async fn count_users(&mut self) -> u64 {
        let days = self.ask(Unit::Day, Active::default()).await.unwrap();
        let counts = days.iter().map(|day| day.windows[0].value.unwrap().value as u64);
        counts.sum()
    }
}

/// All tasks share one connection, which pipelines their commands.
impl Recipe for MultiplexedConnection {
    async fn record(&mut self, user: u64) {
        self.setbit("active", user as usize, true).await.unwrap();
    }

    async fn finish(&self) {}

    async fn count_users(&mut self) -> u64 {
        self.bitcount("active").await.unwrap() as u64
    }
}

/// Records `EVENTS` events of distinct users, which differ from round to round.
async fn run_round(recipe: &impl Recipe, round: u64) {
    let mut tasks = JoinSet::new();
    for task in 0..TASKS {
        let mut recipe = recipe.clone();
        let first = round * EVENTS + task * EVENTS_PER_TASK;
        tasks.spawn(async move {
            for event in first..first + EVENTS_PER_TASK {
                recipe.record(event.wrapping_mul(STEP) % USERS).await;
            }
        });
    }
    tasks.join_all().await;
    recipe.finish().await;
}

fn measure<R: Recipe>(criterion: &mut Criterion, library: &str, open: impl AsyncFn(String) -> R) {
    let runtime = Runtime::new().unwrap();
    let mut ready = None;
    let mut round = 0;
    group(criterion, "redis-track/shuffled".into(), EVENTS).bench_function(library, |bencher| {
        let (recipe, _server) = ready.get_or_insert_with(|| {
            let server = RedisServer::start(&[]);
            let mut recipe = runtime.block_on(open(server.url()));
            runtime.block_on(run_round(&recipe, 0));
            assert_eq!(runtime.block_on(recipe.count_users()), EVENTS, "{library} is wrong");
            (recipe, server)
        });
        bencher.iter(|| {
            round += 1;
            runtime.block_on(run_round(recipe, round));
        });
    });
}

pub fn bench(criterion: &mut Criterion) {
    measure(criterion, "cohortkit", async |url| Client::open(url).unwrap());
    measure(criterion, "SETBIT", async |url| {
        let client = redis::Client::open(url).unwrap();
        client.get_multiplexed_async_connection().await.unwrap()
    });
}
