# List the recipes
default:
    @just --list

# Compare the backends: on the built-in workload, or `just compare events.csv`
[positional-arguments]
compare *arguments:
    cargo run --release -- compare "$@"

# Run the quick tests
test:
    scripts/test

# Run every test, with the slow ones and those on COHORTKIT_DATASETS, and check each benchmark's answer
test-all:
    scripts/test --include-ignored
    cargo bench --package cohortkit-benches --bench suite --bench peers --bench redis -- --test

# Run the tests against conda-forge's Redis 8 and Valkey
test-servers:
    redis=$(scripts/conda-server redis-server) && COHORTKIT_REDIS_SERVER=$redis scripts/test
    valkey=$(scripts/conda-server valkey-server) && COHORTKIT_REDIS_SERVER=$valkey scripts/test

# Run the Kafka tests on a real broker
test-kafka:
    scripts/test-kafka

# Run docs/spark.py on pyspark in local mode
test-spark:
    scripts/need java default-jre-headless
    scripts/need python3 python3-venv
    python3 -m venv target/spark && target/spark/bin/pip install --quiet pyspark
    cargo build --release --locked
    PATH=$PWD/target/spark/bin:$PWD/target/release:$PATH scripts/with-redis python docs/spark.py

# Write to `cohortkit serve` with Segment's SDKs for Python and Node.js
test-sdks:
    cargo build --locked --package cohortkit
    scripts/test-sdks "${CARGO_TARGET_DIR:-target}/debug/cohortkit"

# Install the last commit from git and from its packages, and use each backend crate alone
check-install:
    scripts/check-install

# Check that everything compiles for 64-bit Arm
check-arm:
    scripts/need aarch64-linux-gnu-gcc gcc-aarch64-linux-gnu
    rustup target add aarch64-unknown-linux-gnu
    cargo check --locked --all-targets --target aarch64-unknown-linux-gnu

# Run what CI runs
ci:
    .ci/run

# Run each fuzz target, or those named, for this many seconds
fuzz seconds="300" *targets:
    scripts/fuzz {{ seconds }} {{ targets }}

# Gate this tree against benches/baselines
gate:
    scripts/gate

# Replace the gate's baselines with this tree's figures
baseline:
    scripts/gate --update

# Check that the gate is steady, and that it catches planted faults
prove-gate:
    scripts/prove-gate

# Run a criterion benchmark, `suite`, `peers` or `redis`, or the part that matches a pattern
bench name pattern="":
    cargo bench --package cohortkit-benches --bench {{ name }} -- '{{ pattern }}'

# Measure every speed target beside its peers, and regenerate all of reports/
speed: reports reading time-first-seen load

# Measure the kernels, the backends and Redis, or only the part named: kernels, memory or redis
reports *parts:
    scripts/reports {{ parts }}

# Time logs and questions beside ClickHouse, DuckDB and Polars, for reports/reading.md and questions.md
reading *cases:
    scripts/reading {{ cases }}

# Time `cohortkit first-seen` in each place, and fill a Bloom filter with 507 million ids, for reports/first-seen.md
time-first-seen:
    scripts/need python3 python3
    cargo build --release --locked --package cohortkit
    scripts/with-redis scripts/time-first-seen target/release/cohortkit

# Stream events into `cohortkit serve` on a file and on Redis, or only in the cases named, for reports/serve.md
load *cases:
    scripts/need python3 python3
    cargo build --release --locked --package cohortkit
    scripts/with-redis scripts/load target/release/cohortkit {{ cases }}

# Test the dashboard in headless Chromium; arguments go to pytest
[positional-arguments]
dashboard *arguments:
    cargo build --locked --package cohortkit
    scripts/drive-dashboard "${CARGO_TARGET_DIR:-target}/debug/cohortkit" "$@"

# Retake the pictures in docs/, or those named: dashboard, retention (from COHORTKIT_DATASETS) or report
pictures *names:
    cargo build --release --locked --package cohortkit
    scripts/need chromium chromium
    PYTHONPATH=scripts "$(scripts/python-tools)/python" -B crates/server/tests/browser/pictures.py "${CARGO_TARGET_DIR:-target}/release/cohortkit" {{ names }}

# Lint the Python, the shell scripts and the JavaScript
lint:
    scripts/lint

# Regenerate reports/ from the files in reports/results, and render every page as HTML in target/site
render:
    cargo run --package cohortkit-benches --bin reports -- render
