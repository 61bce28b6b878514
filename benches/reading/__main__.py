"""Times the way from a log to an answer, beside ClickHouse, DuckDB and Polars.

Usage: reading COHORTKIT FOLDER [PATTERN...]. With patterns, such as 'uuid-10M.*' or 'cities-*', only
the cases that match are measured again. Logs are made in FOLDER. Figures go to reports/results, and
from there to reports/reading.md and reports/questions.md.
"""

import json
import os
import platform
import sys
from fnmatch import fnmatch
from pathlib import Path

import chdb
import duckdb
import polars

import matrix
import questions

PROJECT = Path(__file__).resolve().parents[2]
PAGES = {"reading": matrix, "questions": questions}


def processor():
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    return next((line.split(": ")[1] for line in lines if line.startswith("model name")), platform.machine())


def main(cohortkit, folder, *patterns):
    cases = [case for page in PAGES.values() for case in page.CASES]
    for pattern in patterns:
        if not any(fnmatch(case, pattern) for case in cases):
            sys.exit(f"no case is like {pattern}: choose from {', '.join(cases)}")
    setting = {
        "machine": f"{os.cpu_count()} cores ({processor()})",
        "chdb": chdb.__version__,
        "duckdb": duckdb.__version__,
        "polars": polars.__version__,
    }
    for name, page in PAGES.items():
        saved = PROJECT / f"reports/results/{name}.json"
        results = json.loads(saved.read_text()) if patterns and saved.exists() else {}
        for case in page.CASES:
            if not patterns or any(fnmatch(case, pattern) for pattern in patterns):
                results[case] = page.measure(case, cohortkit, Path(folder))
                print(case, results[case], flush=True)
                saved.write_text(json.dumps(results) + "\n")
        template = (PROJECT / f"benches/templates/{name}.md").read_text()
        (PROJECT / f"reports/{name}.md").write_text(template.format(**page.tables(results), **setting))


main(*sys.argv[1:])
