"""A browser, and servers on loopback. scripts/drive-dashboard runs these tests."""

import contextlib
import csv
import datetime
import os
import random
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from browsing import WIDE, Flag, Start, launch
from playwright.sync_api import Browser, Page, expect, sync_playwright

from serving import serve

expect.set_options(timeout=20_000)

COUNTRIES = [
    "US",
    "US",
    "DE",
    "FR",
    "Korea, South",
    "東京都千代田区丸の内一丁目の店舗で会員登録をした新しいお客様のグループ",
]
STEPS = ["view", "Added a product to the basket, from the page of search results", "pay"]


@pytest.fixture(scope="session")
def program() -> str:
    return os.environ["COHORTKIT_PROGRAM"]


@pytest.fixture(scope="session")
def browser() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def page(browser: Browser) -> Iterator[Page]:
    """A page that fails its test if a script throws, or if it asks another host for anything."""
    faults = []
    with browser.new_context(viewport=WIDE, locale="en-US") as context:
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        own = ("http://127.0.0.1:", "http://localhost:", "http://analytics.localhost:", "file:", "data:", "blob:")
        context.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        yield context.new_page()
    assert not faults


@pytest.fixture(scope="session")
def log(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A random log of the 70 days from 2026-03-02 to 2026-05-10."""
    path = tmp_path_factory.mktemp("log") / "log.csv"
    draw = random.Random(1)
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = csv.writer(file)
        rows.writerow(["user", "time", "event", "country", "variant"])
        for user in range(1500):
            traits = [draw.choice(COUNTRIES), draw.choice(["control", "new"])]
            joined = user % 70
            for day in range(joined, 70):
                if draw.random() < (1 + day - joined) ** -0.7:
                    date = datetime.date(2026, 3, 2) + datetime.timedelta(day)
                    rows.writerows([user, date, step, *traits] for step in STEPS[: draw.randint(1, 3)])
    return path


@pytest.fixture(scope="session")
def store(program: str, log: Path) -> Path:
    path = log.with_name("log.cohorts")
    subprocess.run(
        [program, "ingest", log, "--store", path, "--segment", "country", "--segment", "variant"], check=True
    )
    return path


@pytest.fixture(scope="session")
def site(program: str, store: Path) -> Iterator[str]:
    """The address of a server of the log, for tests that change nothing."""
    with serve(program, "--store", store) as (_, port):
        yield f"http://127.0.0.1:{port}/"


@pytest.fixture
def own_store(store: Path, tmp_path: Path) -> list[Flag]:
    """The flags that serve a copy of the log's store."""
    return ["--store", shutil.copy(store, tmp_path), "--refresh", "200ms"]


@pytest.fixture
def start(program: str) -> Iterator[Start]:
    """Starts a server with some flags until the test ends, and gives its process and port."""
    with contextlib.ExitStack() as servers:
        yield lambda *flags, port=0: servers.enter_context(serve(program, *flags, port=port))
