"""A log's weekly retention matrix, as each engine finds it: rows of (week, weeks since, users)."""

import csv
import io
import subprocess
from datetime import date
from functools import partial

import chdb
import duckdb
import polars as pl

from logs import Log
from timing import OURS, peak_bytes, race, ratio

FORMATS = {"csv": "CSV", "jsonl": "JSON Lines", "parquet": "Parquet", "csv.gz": "CSV, gzip"}
IDS = {"uuid": "UUID", "shuffled": "Integer", "sparse": "Sparse integer", "email": "Email address"}

TARGETED = [Log(ids, size, format) for format in ("csv", "jsonl", "parquet") for ids in ("uuid", "shuffled")
            for size in ("1M", "10M")] + [Log("uuid", "10M", "csv.gz")]
OTHERS = [Log("uuid", "1k"), Log("uuid", "10M", is_sorted=False), Log("shuffled", "10M", is_sorted=False),
          Log("sparse", "10M"), Log("email", "10M"), Log("shuffled", "100M")]
CASES = {log.name: log for log in TARGETED + OTHERS}

# Weeks are numbered from the Monday before 1970 began, which is cheaper than a calendar.
WEEK, SHIFT = 7 * 86_400, 3 * 86_400


def cells(output):
    """The same rows, from what `cohortkit retention --format csv` printed."""
    for row in csv.DictReader(io.StringIO(output)):
        monday = date.fromisoformat(row["cohort"] + "-1")
        if row["users"] not in ("", "0"):
            yield (monday - date(1969, 12, 29)).days // 7, row["offset"], row["users"]


def with_duckdb(path, log):
    user = {"uuid": "uuid", "email": "varchar", "sparse": "ubigint"}.get(log.ids, "bigint")
    columns = f"columns={{user_id: '{user}', timestamp: 'timestamp', event: 'varchar'}}"
    source = {
        "jsonl": f"read_ndjson('{path}', {columns})",
        "parquet": f"read_parquet('{path}')",
    }.get(log.format, f"read_csv('{path}', header=true, auto_detect=false, {columns})")
    duckdb.execute("set enable_progress_bar = false")
    return duckdb.sql(f"""
        with weeks as (select user_id, ((epoch_ms(timestamp) // 1000 + {SHIFT}) // {WEEK})::int as week from {source}),
        users as (select min(week) as cohort, list(week) as weeks from weeks group by user_id)
        select cohort, week - cohort, count(*)
        from (select cohort, unnest(list_distinct(weeks)) as week from users) group by all""").fetchall()


def with_polars(path, log):
    scan = {"jsonl": pl.scan_ndjson, "parquet": pl.scan_parquet}.get(log.format, pl.scan_csv)
    rows = scan(path, schema_overrides={"user_id": pl.UInt64}) if log.ids == "sparse" else scan(path)
    at = pl.col("timestamp")
    if log.format != "parquet":
        at = at.str.to_datetime("%Y-%m-%dT%H:%M:%SZ")
    weeks = rows.select("user_id", week=((at.dt.epoch("s") + SHIFT) // WEEK).cast(pl.Int32))
    users = weeks.group_by("user_id").agg(pl.col("week").unique(), cohort=pl.col("week").min())
    counts = users.select("cohort", "week").explode("week").group_by("cohort", "week").len()
    return counts.select("cohort", pl.col("week") - pl.col("cohort"), "len").collect().rows()


def with_clickhouse(path, log):
    user = {"uuid": "UUID", "email": "String"}.get(log.ids, "UInt64")
    columns = f"user_id {user}, timestamp DateTime(\\'UTC\\'), event String"
    source = {
        "jsonl": f"file('{path}', JSONEachRow, '{columns}')",
        "parquet": f"file('{path}', Parquet)",
    }.get(log.format, f"file('{path}', CSVWithNames, '{columns}')")
    # A user's 52 weeks fit the bits of one word, which is the fastest query found.
    week = f"intDiv(toUInt32(timestamp) + {SHIFT}, {WEEK})"
    counts = chdb.query(f"""
        select cohort, (bit + 64 - cohort % 64) % 64 as offset, count() from (
            select min({week}) as cohort, groupBitOr(bitShiftLeft(toUInt64(1), {week} % 64)) as bits
            from {source} group by user_id)
        array join bitPositionsToArray(bits) as bit group by cohort, offset
        settings date_time_input_format = 'best_effort'""", "CSV")
    return csv.reader(io.StringIO(str(counts)))


PEERS = {"ClickHouse": with_clickhouse, "DuckDB": with_duckdb, "Polars": with_polars}


def measure(case, cohortkit, folder):
    log = CASES[case]
    path = log.make(cohortkit, folder)
    command = [cohortkit, "retention", path, "--format", "csv"]
    # This also brings the file into the page cache.
    peak = peak_bytes(command)
    engines = {OURS: lambda: subprocess.run(command, check=True, capture_output=True, text=True).stdout}
    engines |= {name: partial(peer, path, log) for name, peer in PEERS.items()}

    def answer(engine, result):
        found = {tuple(map(int, cell)) for cell in (cells(result) if engine == OURS else result)}
        assert sum(users for _, _, users in found) == log.rows, f"{engine} missed rows of {case}"
        return found

    seconds = race(case, engines, 5 if log in TARGETED else 1 if log.size == "100M" else 3, answer)
    return {"bytes": path.stat().st_size, "peak": peak, "seconds": seconds}


def tables(results):
    def row(log):
        result = results[log.name]
        seconds, times = result["seconds"], ratio(result["seconds"])
        cells = [FORMATS[log.format] + ("" if log.is_sorted else ", unsorted"), IDS[log.ids], log.size]
        cells += [f"{result['bytes'] / 1e6:,.{0 if log.rows > 10**4 else 2}f}", f"{result['peak'] / 1e6:,.0f}"]
        cells += [f"{seconds[engine]:.3f}" for engine in (OURS, *PEERS)] + [f"{times:.2f}×"]
        if log in TARGETED:
            target = 3 if (log.format, log.ids) == ("csv", "shuffled") else 1.5 if log.format == "csv.gz" else 2
            cells.append(f"{target}×, " + ("met" if times >= target else "not met" if times >= 1 else "a loss"))
        elif times < 1:
            cells[-1] += ", a loss"
        return f"| {' | '.join(cells)} |"

    table = lambda logs: "\n".join(row(log) for log in logs if log.name in results)
    return {"targeted": table(TARGETED), "others": table(OTHERS)}
