"""A log with events and segments, and each question as DuckDB asks it. Funnels also race ClickHouse."""

import csv
import subprocess
from pathlib import Path

import chdb
import duckdb

from logs import ROWS, kept
from timing import OURS, peak_bytes, race, ratio

# A user has ten events: one on joining, and the rest mostly soon after.
GENERATE = """
COPY (
  WITH draws AS (
    SELECT i // 10 AS u, i % 10 AS n, hash(i, 1) % 1000000 / 1e6 AS age, hash(i, 2) % 10 AS kind,
           hash(i, 3) % 86400 AS second, u * 3650 // {rows} AS joined
    FROM range({rows}) t(i))
  SELECT md5(u::VARCHAR)::UUID AS user_id,
         strftime(TIMESTAMP '2025-01-01' + to_seconds(second::BIGINT + 86400 *
           (joined + if(n = 0, 0, floor(age ** 3 * (365 - joined))::BIGINT))), '%Y-%m-%dT%H:%M:%SZ') AS time,
         CASE WHEN kind < 7 THEN 'view' WHEN kind < 9 THEN 'cart' ELSE 'pay' END AS event,
         'c' || floor((hash(u, 4) % 1000 / 1e3) ** 2 * 20)::INT AS country,
         'city' || hash(u, 5) % 1000 AS city,
         if(hash(u, 6) % 2 = 0, 'control', 'test') AS variant
  FROM draws ORDER BY time
) TO '{path}'"""

READ = """read_csv('{path}', header = true, auto_detect = false, columns = {{user_id: 'UUID',
    time: 'TIMESTAMP', event: 'VARCHAR', country: 'VARCHAR', city: 'VARCHAR', variant: 'VARCHAR'}})"""

EVENTS = """WITH events AS NOT MATERIALIZED (
  SELECT *, time::DATE AS day, date_trunc('week', time)::DATE AS week FROM {source}),"""


def matrix(period, days, label):
    return f"""
    seen AS MATERIALIZED (SELECT DISTINCT user_id, {period} AS p FROM events),
    joined AS (SELECT user_id, min(p) AS cohort FROM seen GROUP BY ALL),
    cells AS (SELECT cohort, (p - cohort) // {days} AS n, count(*) AS users
              FROM seen JOIN joined USING (user_id) GROUP BY ALL)
    SELECT strftime(cohort, '{label}'), n, users FROM cells"""


def segmented(column):
    return f"""
    seen AS MATERIALIZED (SELECT DISTINCT user_id, day, {column} AS segment FROM events),
    joined AS (SELECT user_id, min(day) AS cohort, arg_min(segment, day) AS segment FROM seen GROUP BY ALL)
    SELECT cohort, joined.segment, day - cohort AS n, count(*) FROM seen JOIN joined USING (user_id)
    WHERE n IN (1, 7, 30) GROUP BY ALL"""


# Each visit counts from its day until the user's next, or until it leaves the window.
ACTIVE = """
    seen AS (SELECT DISTINCT user_id, day FROM events),
    gaps AS MATERIALIZED (SELECT day, least(next - day, 30)::INT AS gap, count(*) AS users FROM (
      SELECT day, lead(day) OVER (PARTITION BY user_id ORDER BY day) AS next FROM seen) GROUP BY ALL)
    SELECT day + k::INT AS period, w, sum(users)::BIGINT
    FROM gaps, (VALUES (1), (7), (30)) windows(w), range(30) steps(k)
    WHERE k < least(gap, w) AND period <= (SELECT max(day) FROM gaps) GROUP BY ALL"""

LIFECYCLE = """
    seen AS (SELECT DISTINCT user_id, week FROM events),
    kinds AS MATERIALIZED (SELECT week, CASE WHEN before IS NULL THEN 'new' WHEN week - before = 7
      THEN 'returning' ELSE 'resurrected' END AS kind, count(*) AS users FROM (
      SELECT week, lag(week) OVER (PARTITION BY user_id ORDER BY week) AS before FROM seen) GROUP BY ALL),
    changes AS (SELECT week + 7 AS week, users FROM kinds
                UNION ALL SELECT week, -users FROM kinds WHERE kind = 'returning')
    SELECT strftime(week, '%G-W%V'), kind, users FROM kinds UNION ALL
    SELECT strftime(week, '%G-W%V'), 'dormant', sum(users)::BIGINT FROM changes
    WHERE week <= (SELECT max(week) FROM kinds) GROUP BY week"""

# The latest start that can lead to a step is the one most likely to be within the limit.
FUNNEL = """
    seen AS (SELECT user_id, day, bool_or(event = 'view') AS viewed, bool_or(event = 'cart') AS carted,
             bool_or(event = 'pay') AS paid FROM events GROUP BY ALL),
    views AS (SELECT *, max(if(viewed, day, NULL)) OVER (PARTITION BY user_id ORDER BY day
              ROWS UNBOUNDED PRECEDING) AS view_start FROM seen),
    carts AS (SELECT *, max(if(carted, view_start, NULL)) OVER (PARTITION BY user_id ORDER BY day
              ROWS UNBOUNDED PRECEDING) AS cart_start FROM views),
    depths AS (SELECT max(CASE WHEN paid AND day - cart_start <= 7 THEN 3
               WHEN carted AND day - view_start <= 7 THEN 2 WHEN viewed THEN 1 END) AS depth
               FROM carts GROUP BY user_id)
    SELECT step, count(*) FROM depths, range(1, 4) steps(step) WHERE depth >= step GROUP BY ALL"""

AB = """
    seen AS MATERIALIZED (SELECT DISTINCT user_id, day, variant FROM events),
    joined AS (SELECT user_id, min(day) AS cohort, min(variant) AS arm FROM seen
               GROUP BY ALL HAVING min(variant) = max(variant))
    SELECT day - cohort AS n, arm, count(*) FROM seen JOIN joined USING (user_id)
    WHERE n IN (1, 7, 30) AND day < (SELECT max(day) FROM seen) GROUP BY ALL"""

# Each has our arguments, the columns that place a count, and DuckDB's query.
DAYS = "retention --period day"
QUESTIONS = {
    "weekly": ("retention", "cohort,offset", matrix("week", 7, "%G-W%V")),
    "daily": (DAYS, "cohort,offset", matrix("day", 1, "%Y-%m-%d")),
    "countries": (f"{DAYS} --offsets 1,7,30 --by country", "cohort,segment,offset", segmented("country")),
    "cities": (f"{DAYS} --offsets 1,7,30 --by city", "cohort,segment,offset", segmented("city")),
    "active": ("active --window 1,7,30", "period,window", ACTIVE),
    "lifecycle": ("lifecycle", "period,group", LIFECYCLE),
    "funnel": ("funnel --steps view,cart,pay --within 7 --order period", "step", FUNNEL),
    "ab": ("ab --by variant", "offset,variant", AB),
}

# A store's segment columns. The wide one has a set for each of a thousand cities on each day.
STORES = {"store": "ingest --segment country --segment variant", "wide": "ingest --segment city"}

# A case is a question and what it is put to, or a store and the size of the log that it is made of.
STORED = [(name, "store") for name in QUESTIONS if name != "cities"] + [("weekly", "wide"), ("cities", "wide")]
CASES = [f"{name}-{size}" for name in (*QUESTIONS, *STORES) for size in ("10k", "10M")]
CASES += [f"{name}-{store}" for name, store in STORED]

# The funnel in time order, on the large log as it is and with its rows shuffled.
TIMED = "funnel --steps view,cart,pay --within 7d"
ORDERS = {"timed-sorted": "In time order", "timed-shuffled": "Shuffled"}
CASES += list(ORDERS)

# A whole comparison, as a multiple of one question's time on the same log.
COMPARISONS = {"compare-exact": "compare --period day", "compare-budget": "compare --period day --max-error 3%"}
CASES += list(COMPARISONS)

# Only three columns are parsed, the event as an enum and the time by the
# basic parser. Events of one second are taken in the order of the steps.
WINDOW_FUNNEL = """
    SELECT countIf(depth >= 1), countIf(depth >= 2), countIf(depth >= 3) FROM (
      SELECT windowFunnel(7 * 86400)(toDateTime(substring(time, 1, 19), 'UTC'),
                                     event = 'view', event = 'cart', event = 'pay') AS depth
      FROM file('{path}', CSVWithNames, $$user_id UUID, time String, event Enum8('view', 'cart', 'pay')$$)
      GROUP BY user_id) SETTINGS cast_string_to_date_time_mode = 'basic'"""


def with_duckdb(statement, *database):
    with duckdb.connect(*database) as connection:
        connection.execute("SET enable_progress_bar = false")
        connection.execute(statement)


def loaders(cohortkit, log, store):
    """What writes the log to a new file of each engine's own."""
    command = [cohortkit, *STORES[store].split(), log, "--store"]
    return {
        OURS: lambda path: subprocess.run([*command, path], stderr=subprocess.DEVNULL, check=True),
        "DuckDB": lambda path: with_duckdb(f"CREATE TABLE log AS FROM {READ.format(path=log)}", path),
    }


def generated(folder: Path, size: str) -> Path:
    return kept(folder / f"events-{size}.csv", lambda path: with_duckdb(GENERATE.format(rows=ROWS[size], path=path)))


def measure_timed(case: str, cohortkit: str, folder: Path) -> dict[str, float]:
    """Each engine's seconds for the funnel in time order, and our peak memory in bytes."""
    log = generated(folder, "10M")
    if case == "timed-shuffled":
        rows = f"FROM read_csv('{log}', all_varchar = true) ORDER BY hash(user_id, time)"
        log = kept(folder / "events-shuffled-10M.csv", lambda path: with_duckdb(f"COPY ({rows}) TO '{path}'"))
    command = [cohortkit, *TIMED.split(), str(log), "--format", "csv"]

    def with_cohortkit() -> list[str]:
        output = subprocess.check_output(command, stderr=subprocess.DEVNULL, text=True)
        return [row["users"] for row in csv.DictReader(output.splitlines())]

    def with_clickhouse() -> list[str]:
        return str(chdb.query(WINDOW_FUNNEL.format(path=log), "CSV")).strip().split(",")

    engines = {OURS: with_cohortkit, "ClickHouse": with_clickhouse}
    seconds = race(case, engines, 5, lambda _, counts: set(enumerate(counts)))
    return seconds | {"peak": peak_bytes(command)}


def timed_row(name: str, result: dict[str, float]) -> str:
    seconds = {engine: result[engine] for engine in (OURS, "ClickHouse")}
    times = " | ".join(f"{time:.2f} s" for time in seconds.values())
    loss = ", a loss" if ratio(seconds) < 1 else ""
    return f"| {name} | {times} | {ratio(seconds):.1f}×{loss} | {result['peak'] / 1e6:.0f} MB |"


def measure_comparison(case: str, cohortkit: str, folder: Path) -> dict[str, float]:
    """The seconds of a comparison, and of one retention matrix."""
    log = generated(folder, "10M")

    def run(arguments: str, *more: str) -> None:
        command = [cohortkit, *arguments.split(), str(log), *more]
        subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)

    engines = {
        OURS: lambda: run(COMPARISONS[case], "--out", str(folder / "report")),
        "retention": lambda: run("retention --period day"),
    }
    # A comparison checks its own answers.
    return race(case, engines, 3, lambda *_: {"done"})


def comparison_row(arguments: str, seconds: dict[str, float]) -> str:
    return f"| `{arguments}` | {seconds[OURS]:.1f} s | {seconds['retention']:.2f} s | {1 / ratio(seconds):.0f}× |"


def measure(case, cohortkit, folder):
    if case in COMPARISONS:
        return measure_comparison(case, cohortkit, folder)
    if case in ORDERS:
        return measure_timed(case, cohortkit, folder)
    name, source = case.split("-")
    size = "10M" if source in STORES else source
    log = generated(folder, size)
    store = source if source in STORES else name
    stores = {OURS: log.with_suffix(f".{store}.cohorts"), "DuckDB": log.with_suffix(".duckdb")}
    if name in STORES:
        load = loaders(cohortkit, log, store)

        def afresh(engine):
            stores[engine].unlink(missing_ok=True)
            kept(stores[engine], load[engine])

        # The questions check what was stored.
        return race(case, {engine: lambda engine=engine: afresh(engine) for engine in load}, 3, lambda *_: {"done"})

    arguments, place, query = QUESTIONS[name]
    ours, theirs, database = [log], READ.format(path=log), []
    if source in STORES:
        file, *database = (kept(stores[engine], load) for engine, load in loaders(cohortkit, log, store).items())
        ours, theirs = ["--store", file], "log"
    out = folder / "answer.csv"

    def with_cohortkit():
        with out.open("w") as file:
            command = [cohortkit, *arguments.split(), *ours, "--format", "csv"]
            subprocess.run(command, stdout=file, stderr=subprocess.DEVNULL, check=True)

    def answer(engine, _):
        with out.open() as file:
            rows = csv.reader(file)
            if engine == OURS:
                columns = list(map(next(rows).index, [*place.split(","), "users"]))
                rows = ([row[column] for column in columns] for row in rows)
            found = {tuple(row) for row in rows if row[-1] not in ("", "0")}
        out.unlink()
        return found

    statement = f"COPY ({EVENTS.format(source=theirs)} {query}) TO '{out}' (HEADER false)"
    engines = {OURS: with_cohortkit, "DuckDB": lambda: with_duckdb(statement, *database)}
    return race(case, engines, 5 if source == "10k" else 3, answer)


def tables(results):
    def cells(case):
        if case not in results:
            return " | | "
        show = lambda time: f"{time:.2f} s" if time >= 0.2 else f"{time * 1000:.0f} ms"
        times = ratio(results[case])
        return " | ".join([*map(show, results[case].values()), f"{times:.1f}×" + (", a loss" if times < 1 else "")])

    def row(arguments, *cases):
        return f"| `{arguments}` | {' | '.join(map(cells, cases))} |"

    commands = {name: question[0] for name, question in QUESTIONS.items()} | STORES
    stored = lambda kind: [row(commands[name], f"{name}-{store}") for name, store in STORED if store == kind]
    return {
        "from_logs": "\n".join(row(command, f"{name}-10k", f"{name}-10M") for name, command in commands.items()),
        "comparisons": "\n".join(
            comparison_row(arguments, results[case]) for case, arguments in COMPARISONS.items() if case in results
        ),
        "timed": "\n".join(timed_row(name, results[case]) for case, name in ORDERS.items() if case in results),
        **{store: "\n".join(stored(store)) for store in STORES},
    }
