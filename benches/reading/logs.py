"""The logs that are read, each made once and kept."""

import gzip
import shutil
import subprocess
from dataclasses import dataclass, replace

import polars as pl

ROWS = {"1k": 10**3, "10k": 10**4, "1M": 10**6, "10M": 10**7, "100M": 10**8}


@dataclass(frozen=True)
class Log:
    ids: str
    size: str
    format: str = "csv"
    is_sorted: bool = True

    @property
    def name(self):
        return f"{self.ids}{'' if self.is_sorted else '-unsorted'}-{self.size}.{self.format}"

    @property
    def rows(self):
        return ROWS[self.size]

    def make(self, cohortkit, folder):
        return kept(folder / self.name, lambda path: self.write(cohortkit, folder, path))

    def write(self, cohortkit, folder, path):
        like = lambda **changes: replace(self, **changes).make(cohortkit, folder)
        if self.format == "parquet":
            pl.scan_csv(like(format="csv"), try_parse_dates=True).sink_parquet(path, compression="snappy")
        elif self.format == "jsonl":
            pl.scan_csv(like(format="csv")).sink_ndjson(path)
        elif self.format == "csv.gz":
            with like(format="csv").open("rb") as plain, gzip.open(path, "wb", compresslevel=6) as packed:
                shutil.copyfileobj(plain, packed)
        elif not self.is_sorted:
            pl.read_csv(like(is_sorted=True)).sample(fraction=1, shuffle=True, seed=1).write_csv(path)
        elif self.ids == "email":
            user = pl.col("user_id")
            pick = lambda step, *words: (user // step % len(words)).replace_strict(dict(enumerate(words)))
            first = pick(1, "ana", "bo", "charlotte", "dmitri", "eleni", "femi", "guadalupe")
            last = pick(7, "li", "okafor", "fernandez", "smith", "nakamura")
            domain = pick(35, "example.com", "mail.example.org", "example.net")
            address = pl.format("{}.{}{}@{}", first, last, user, domain)
            pl.scan_csv(like(ids="shuffled")).with_columns(user_id=address).sink_csv(path)
        else:
            flags = f"--users {self.rows // 10} --activity 36% --periods 52 --period week --ids {self.ids}"
            script = f'"$0" generate {flags} | head -n {self.rows + 1} >"$1"'
            subprocess.run(["sh", "-c", script, cohortkit, path], check=True)


def kept(path, write):
    """A file, written first if it is not there. It gets its name only when it is whole."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name("partial-" + path.name)
        write(partial)
        partial.rename(path)
    return path
