"""The dashboard does not pass old figures off as live."""

import re
import signal
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from browsing import Flag, Start, showing
from playwright.sync_api import Page, expect

LIMIT_SECONDS = 15


@pytest.fixture
def redis(tmp_path: Path) -> Iterator[tuple[subprocess.Popen, str]]:
    """A Redis server's process and URL."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--dir", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert any("Ready to accept" in line for line in process.stdout)
            yield process, f"redis://127.0.0.1:{port}"
        finally:
            process.kill()


def assert_freeze_is_reported(page: Page, port: int, process: subprocess.Popen, message: str, answered: str) -> None:
    """Freezes a process, and runs the page's clock to the limit. Requests that match `answered` get their time."""
    waiting = set()
    page.on("request", lambda request: re.search(answered, request.url) and waiting.add(request))
    page.on("requestfinished", lambda request: waiting.discard(request))
    page.on("requestfailed", lambda request: waiting.discard(request))
    page.clock.install(time=0)
    page.goto(f"http://127.0.0.1:{port}/")
    showing(page, "Retention by week")
    expect(page.locator("#active-1")).to_contain_text("Everyone")

    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 2)
    process.send_signal(signal.SIGSTOP)
    for _ in range(LIMIT_SECONDS):
        page.clock.run_for(1000)
        while waiting:
            page.wait_for_timeout(10)
    expect(page.locator("#trouble")).to_contain_text(message)
    expect(page.locator(".tiles strong")).to_have_text(["–"] * 4)
    showing(page, "Retention by week")

    process.send_signal(signal.SIGCONT)
    page.clock.resume()
    expect(page.locator("#trouble")).to_be_empty()
    expect(page.locator("#active-1")).to_contain_text("Everyone")


def test_a_frozen_server_is_reported_soon(page: Page, start: Start, own_store: list[Flag]) -> None:
    server, port = start(*own_store)
    assert_freeze_is_reported(page, port, server, "The server has not answered", answered="^$")


def test_a_frozen_redis_is_reported_soon(
    page: Page, program: str, log: Path, start: Start, redis: tuple[subprocess.Popen, str]
) -> None:
    process, url = redis
    subprocess.run([program, "ingest", log, "--store", url], check=True)
    _, port = start("--store", url)
    assert_freeze_is_reported(page, port, process, "The store is not answering", answered="/api/store$")
