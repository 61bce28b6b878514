"""Times a log's way to a weekly retention matrix, beside DuckDB, Polars and ClickHouse.

Usage: reading.py COHORTKIT FOLDER [CASE...], where a case is a file name such as uuid-10M.parquet.
Logs are made in FOLDER. Figures go to reports/results/reading.json, and then to reports/reading.md.
"""

import csv
import io
import json
import os
import platform
import statistics
import subprocess
import sys
import time
from datetime import date
from pathlib import Path

import chdb
import duckdb
import polars as pl

RUNS = 3
ROWS = {"1M": 1_000_000, "10M": 10_000_000}
FORMATS = {"csv": "CSV", "jsonl": "JSON Lines", "parquet": "Parquet"}
IDS = {"uuid": "UUID", "shuffled": "Integer"}
CASES = [f"{ids}-{rows}.{format}" for format in FORMATS for ids in IDS for rows in ROWS]
PROJECT = Path(__file__).resolve().parent.parent
COHORTKIT, FOLDER = sys.argv[1], Path(sys.argv[2])

# Weeks are numbered from the Monday before 1970 began, which is cheaper than a calendar.
WEEK, SHIFT = 7 * 86_400, 3 * 86_400


def parts(case):
    stem, format = case.split(".")
    return *stem.split("-"), format


def make(case):
    ids, rows, format = parts(case)
    path = FOLDER / case
    if path.exists():
        return path
    FOLDER.mkdir(parents=True, exist_ok=True)
    partial = FOLDER / f"partial.{format}"
    if format == "csv":
        flags = f"--users {ROWS[rows] // 10} --activity 36% --periods 52 --period week --ids {ids}"
        script = f'"$0" generate {flags} | head -n {ROWS[rows] + 1} >"$1"'
        subprocess.run(["sh", "-c", script, COHORTKIT, partial], check=True)
    else:
        log = pl.scan_csv(make(f"{ids}-{rows}.csv"), try_parse_dates=format == "parquet")
        log.sink_parquet(partial, compression="snappy") if format == "parquet" else log.sink_ndjson(partial)
    return partial.rename(path)


# Each engine returns rows of (cohort's week, weeks since, users).


def with_cohortkit(path, ids, format):
    command = [COHORTKIT, "retention", path, "--format", "csv"]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    for row in csv.DictReader(io.StringIO(output)):
        monday = date.fromisoformat(row["cohort"] + "-1")
        if row["users"] not in ("", "0"):
            yield ((monday - date(1969, 12, 29)).days // 7, row["offset"], row["users"])


def with_duckdb(path, ids, format):
    user = "uuid" if ids == "uuid" else "bigint"
    columns = f"columns={{user_id: '{user}', timestamp: 'timestamp', event: 'varchar'}}"
    source = {
        "csv": f"read_csv('{path}', header=true, auto_detect=false, {columns})",
        "jsonl": f"read_ndjson('{path}', {columns})",
        "parquet": f"read_parquet('{path}')",
    }[format]
    return duckdb.sql(f"""
        with weeks as (select user_id, ((epoch_ms(timestamp) // 1000 + {SHIFT}) // {WEEK})::int as week from {source}),
        users as (select min(week) as cohort, list(week) as weeks from weeks group by user_id)
        select cohort, week - cohort, count(*)
        from (select cohort, unnest(list_distinct(weeks)) as week from users) group by all""").fetchall()


def with_polars(path, ids, format):
    log = {"csv": pl.scan_csv, "jsonl": pl.scan_ndjson, "parquet": pl.scan_parquet}[format](path)
    at = pl.col("timestamp")
    if format != "parquet":
        at = at.str.to_datetime("%Y-%m-%dT%H:%M:%SZ")
    weeks = log.select("user_id", week=((at.dt.epoch("s") + SHIFT) // WEEK).cast(pl.Int32))
    users = weeks.group_by("user_id").agg(pl.col("week").unique(), cohort=pl.col("week").min())
    cells = users.select("cohort", "week").explode("week").group_by("cohort", "week").len()
    return cells.select("cohort", pl.col("week") - pl.col("cohort"), "len").collect().rows()


def with_clickhouse(path, ids, format):
    user = "UUID" if ids == "uuid" else "UInt64"
    columns = f"user_id {user}, timestamp DateTime(\\'UTC\\'), event String"
    source = {
        "csv": f"file('{path}', CSVWithNames, '{columns}')",
        "jsonl": f"file('{path}', JSONEachRow, '{columns}')",
        "parquet": f"file('{path}', Parquet)",
    }[format]
    # A user's 52 weeks fit the bits of one word, which is the fastest query found.
    week = f"intDiv(toUInt32(timestamp) + {SHIFT}, {WEEK})"
    cells = chdb.query(f"""
        select cohort, (bit + 64 - cohort % 64) % 64 as offset, count() from (
            select min({week}) as cohort, groupBitOr(bitShiftLeft(toUInt64(1), {week} % 64)) as bits
            from {source} group by user_id)
        array join bitPositionsToArray(bits) as bit group by cohort, offset
        settings date_time_input_format = 'best_effort'""", "CSV")
    return csv.reader(io.StringIO(str(cells)))


ENGINES = {"cohortkit": with_cohortkit, "ClickHouse": with_clickhouse, "DuckDB": with_duckdb, "Polars": with_polars}


def measure(case):
    path, (ids, rows, format) = make(case), parts(case)
    seconds, expected = {engine: [] for engine in ENGINES}, None
    subprocess.run(["cat", path], stdout=subprocess.DEVNULL, check=True)
    for _ in range(RUNS):
        for engine, run in ENGINES.items():
            start = time.perf_counter()
            cells = list(run(path, ids, format))
            seconds[engine].append(time.perf_counter() - start)
            matrix = sorted(tuple(map(int, cell)) for cell in cells)
            expected = expected or matrix
            assert matrix == expected, f"{engine} has another answer for {case}"
    assert sum(users for _, _, users in expected) == ROWS[rows], f"{case} is too short"
    return {"bytes": path.stat().st_size, "seconds": {engine: round(statistics.median(runs), 4) for engine, runs in seconds.items()}}


def processor():
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    return next((line.split(": ")[1] for line in lines if line.startswith("model name")), platform.machine())


def table_row(case, result):
    (ids, rows, format), seconds = parts(case), result["seconds"]
    ours = seconds["cohortkit"]
    ratio = min(time for engine, time in seconds.items() if engine != "cohortkit") / ours
    target = 3 if (format, ids) == ("csv", "shuffled") else 2
    verdict = "met" if ratio >= target else "not met" if ratio >= 1 else "a loss"
    cells = [FORMATS[format], IDS[ids], rows, f"{result['bytes'] / 1e6:,.0f}", f"{ROWS[rows] / ours / 1e6:.1f}M"]
    cells += [f"{seconds[engine]:.3f}" for engine in ENGINES] + [f"{ratio:.2f}×", f"{target}×, {verdict}"]
    return "| " + " | ".join(cells) + " |"


def main():
    saved = PROJECT / "reports/results/reading.json"
    results = json.loads(saved.read_text()) if saved.exists() else {}
    for case in sys.argv[3:] or CASES:
        results[case] = measure(case)
        print(table_row(case, results[case]), flush=True)
    saved.parent.mkdir(parents=True, exist_ok=True)
    saved.write_text(json.dumps(results) + "\n")
    page = (PROJECT / "benches/templates/reading.md").read_text().format(
        rows="\n".join(table_row(case, results[case]) for case in CASES if case in results),
        runs=RUNS,
        machine=f"{os.cpu_count()} cores ({processor()})",
        versions=f"chdb {chdb.__version__}, DuckDB {duckdb.__version__} and Polars {pl.__version__}",
    )
    (PROJECT / "reports/reading.md").write_text(page)


main()
