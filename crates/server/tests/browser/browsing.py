"""Starts Chromium, and reads and works the dashboard in it."""

import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from playwright.sync_api import Browser, Locator, Page, Playwright, expect

from serving import ROOT

PICTURES = ROOT / "target/dashboard"
WIDE = {"width": 1440, "height": 900}
PHONE = {"width": 375, "height": 800}

Flag = str | Path
# Starts a server with some flags, and gives its process and port.
Start = Callable[..., tuple[subprocess.Popen, int]]


def launch(playwright: Playwright) -> Browser:
    path = shutil.which("chromium")
    assert path, "chromium is not on PATH"
    return playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])


def control(page: Page, label: str) -> Locator:
    return page.get_by_label(label, exact=True)


def choose(page: Page, label: str, value: str) -> None:
    """Picks a value in the last picker with this label, which is the blank one if there are several."""
    control(page, label).last.select_option(value)


def enter(page: Page, label: str, text: str) -> None:
    control(page, label).fill(text)
    control(page, label).press("Enter")


def open_tab(page: Page, name: str) -> None:
    page.get_by_role("navigation").get_by_role("link", name=name).click()


def address(page: Page) -> list[tuple[str, str]]:
    """The parameters in the page's address, in order."""
    return parse_qsl(urlsplit(page.evaluate("location.href")).query)


def showing(page: Page, text: str | re.Pattern, state: str = "ready") -> None:
    expect(page.locator("#result")).to_contain_text(text)
    expect(page.locator("#result")).to_have_attribute("data-state", state)


def sign_in(page: Page, token: str) -> None:
    enter(page, "Token", token)
