//! Throwaway Redis servers on loopback. `COHORTKIT_REDIS_SERVER` names the program, which is
//! otherwise `redis-server`. `COHORTKIT_KVROCKS` does the same for `kvrocks`.

use std::{
    fs::File,
    net::TcpListener,
    process::{Child, Command},
    time::{Duration, Instant},
};

use redis::{FromRedisValue, RedisResult};
use tempfile::TempDir;

/// A server that is killed when dropped.
pub struct RedisServer {
    program: Program,
    port: u16,
    arguments: Vec<String>,
    folder: TempDir,
    process: Child,
}

/// A server's program.
#[derive(Clone, Copy)]
struct Program {
    name: &'static str,
    /// The environment variable that may give its path.
    variable: &'static str,
}

const REDIS: Program = Program { name: "redis-server", variable: "COHORTKIT_REDIS_SERVER" };
const KVROCKS: Program = Program { name: "kvrocks", variable: "COHORTKIT_KVROCKS" };

/// A port that was free a moment ago.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr()).unwrap().port()
}

/// Waits for something that should soon be true.
///
/// # Panics
/// After a minute.
#[track_caller]
pub fn wait_until(mut is_done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_done() {
        assert!(start.elapsed() < Duration::from_secs(60), "waited a minute in vain");
        std::thread::sleep(Duration::from_millis(2));
    }
}

impl RedisServer {
    /// Starts one with these further arguments, such as `--maxmemory 8mb`, and no persistence.
    ///
    /// # Panics
    /// If the program is not installed, or will not start.
    pub fn start(arguments: &[&str]) -> Self {
        Self::start_program(REDIS, |_| {
            let cluster_port = free_port().to_string();
            let fixed = ["--cluster-port", &cluster_port, "--save", ""];
            let words = arguments.iter().flat_map(|words| words.split(' '));
            fixed.into_iter().chain(words).map(String::from).collect()
        })
    }

    /// Starts Kvrocks, which speaks Redis's protocol and has the `BF.*` commands. Mark a test that
    /// calls this with `#[ignore = "needs Kvrocks"]`.
    ///
    /// # Panics
    /// If the program is not installed, or will not start.
    pub fn kvrocks() -> Self {
        Self::start_program(KVROCKS, |folder| {
            let folder = folder.path().display().to_string();
            ["--dir", &folder, "--log-dir", "stdout", "--workers", "2"].map(String::from).into()
        })
    }

    /// `own_arguments` gives those that follow the address, given the server's folder.
    fn start_program(program: Program, own_arguments: impl Fn(&TempDir) -> Vec<String>) -> Self {
        // Another test may take a port between our finding it and the server's.
        let tries = (0..5).find_map(|_| {
            let port = free_port();
            let folder = tempfile::tempdir().unwrap();
            let mut arguments: Vec<String> =
                ["--bind", "127.0.0.1", "--port", &port.to_string()].map(String::from).into();
            arguments.extend(own_arguments(&folder));
            let process = spawn(program, &arguments, &folder)?;
            Some(Self { program, port, arguments, folder, process })
        });
        tries.unwrap_or_else(|| panic!("{} would not start", program.name))
    }

    /// Its port.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Its URL.
    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// Runs a command whose words are separated by spaces.
    pub fn try_run<T: FromRedisValue>(&self, command: &str) -> RedisResult<T> {
        let mut connection = redis::Client::open(self.url())?.get_connection()?;
        redis::Cmd::new().arg(Vec::from_iter(command.split(' '))).query(&mut connection)
    }

    /// The same, for one that must succeed.
    #[track_caller]
    pub fn run<T: FromRedisValue>(&self, command: &str) -> T {
        self.try_run(command).unwrap()
    }

    /// Its keys that match a glob, in order.
    pub fn keys(&self, glob: &str) -> Vec<String> {
        let mut keys: Vec<String> = self.run(&format!("KEYS {glob}"));
        keys.sort();
        keys
    }

    /// A field of `INFO`.
    pub fn info<T: FromRedisValue>(&self, field: &str) -> Option<T> {
        self.run::<redis::InfoDict>("INFO everything").get(field)
    }

    /// Kills it with no chance to save.
    pub fn kill(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }

    /// Kills it and starts it again, with whatever it had saved.
    pub fn restart(&mut self) {
        self.kill();
        self.process = spawn(self.program, &self.arguments, &self.folder)
            .expect("the port was taken meanwhile");
    }
}

impl Drop for RedisServer {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Starts a server and waits until it is ready. `None` if it ended instead.
fn spawn(program: Program, arguments: &[String], folder: &TempDir) -> Option<Child> {
    let Program { name, variable } = program;
    let path = std::env::var_os(variable).unwrap_or(name.into());
    let log = folder.path().join("log");
    let output = File::create(&log).unwrap();
    let spawned = Command::new(path).args(arguments).current_dir(folder).stdout(output).spawn();
    let mut process = spawned.unwrap_or_else(|cause| {
        panic!("cannot run {name} ({cause}): use scripts/test, or give its path in {variable}")
    });
    let is_ready =
        || std::fs::read_to_string(&log).is_ok_and(|log| log.contains("Ready to accept"));
    wait_until(|| is_ready() || process.try_wait().unwrap().is_some());
    is_ready().then_some(process)
}

/// Three primaries, each with a third of the slots.
pub struct RedisCluster {
    /// In order of their slots.
    pub nodes: [RedisServer; 3],
}

impl RedisCluster {
    /// Starts one, and waits until every node knows the others.
    pub fn start() -> Self {
        let nodes = [(); 3].map(|()| RedisServer::start(&["--cluster-enabled yes"]));
        for (nth, node) in nodes.iter().enumerate() {
            node.run::<()>(&format!("CLUSTER SET-CONFIG-EPOCH {}", nth + 1));
            node.run::<()>(&format!(
                "CLUSTER ADDSLOTSRANGE {} {}",
                nth * 16_384 / 3,
                (nth + 1) * 16_384 / 3 - 1
            ));
        }
        for (node, next) in nodes.iter().zip(nodes.iter().cycle().skip(1)) {
            let (_, bus): (String, u16) = next.run("CONFIG GET cluster-port");
            node.run::<()>(&format!("CLUSTER MEET 127.0.0.1 {} {bus}", next.port));
        }
        wait_until(|| {
            nodes.iter().all(|node| node.run::<String>("CLUSTER INFO").contains("cluster_state:ok"))
        });
        Self { nodes }
    }

    /// Starts a replica of one of the primaries, and waits until every node knows it as such.
    pub fn add_replica(&self, primary: usize) -> RedisServer {
        let replica = RedisServer::start(&["--cluster-enabled yes"]);
        let (_, bus): (String, u16) = replica.run("CONFIG GET cluster-port");
        for node in &self.nodes {
            node.run::<()>("CONFIG SET repl-diskless-sync-delay 0");
            node.run::<()>(&format!("CLUSTER MEET 127.0.0.1 {} {bus}", replica.port));
        }
        let id: String = self.nodes[primary].run("CLUSTER MYID");
        wait_until(|| replica.try_run::<()>(&format!("CLUSTER REPLICATE {id}")).is_ok());
        let knows = |node: &RedisServer| node.run::<String>("CLUSTER NODES").contains("slave");
        wait_until(|| self.nodes.iter().all(knows));
        wait_until(|| replica.info::<String>("master_link_status").as_deref() == Some("up"));
        replica
    }
}
