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

# Run every test, with the slow ones and those on the public data in COHORTKIT_DATASETS
test-all:
    scripts/test --include-ignored

# Run what CI runs
ci:
    .ci/run

# Run the benchmarks whose names match a pattern
bench pattern="":
    cargo bench --package cohortkit-benches -- '{{ pattern }}'
