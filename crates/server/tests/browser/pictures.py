"""Usage: pictures.py PROGRAM [NAME...]. Retakes the pictures in docs/, or only those named."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from browsing import WIDE, launch, showing
from playwright.sync_api import Page, expect, sync_playwright

from serving import ROOT, Client, serve

DOCS = ROOT / "docs"
PAGE_WIDTH = 1120


def dashboard(page: Page, program: str, _: Path) -> None:
    with serve(program, "--demo") as (_, port):
        Client(port).send("/api/heartbeat", {"users": list(range(42))})
        page.set_viewport_size(WIDE)
        page.goto(f"http://127.0.0.1:{port}/")
        showing(page, "Retention by week")
        expect(page.locator("#active-30")).to_contain_text("Everyone")
        page.screenshot(path=DOCS / "dashboard.png", full_page=True)


def retention(page: Page, program: str, folder: Path) -> None:
    log = Path(os.environ["COHORTKIT_DATASETS"]) / "online-retail/online_retail.csv.gz"
    flags = ["--user", "CustomerID", "--time", "InvoiceDate", "--period", "month", "--format", "html"]
    path = folder / "retention.html"
    path.write_bytes(subprocess.check_output([program, "retention", log, *flags]))
    page.set_viewport_size({"width": PAGE_WIDTH, "height": 900})
    page.goto(path.as_uri())
    page.screenshot(path=DOCS / "retention.png")


def report(page: Page, program: str, folder: Path) -> None:
    """The top of a comparison, down to the legend of its first charts. Its times need a release build."""
    subprocess.run([program, "compare", "--max-error", "3%", "--out", folder], check=True)
    page.set_viewport_size({"width": PAGE_WIDTH, "height": 600})
    page.goto((folder / "report.html").as_uri())
    legend = page.locator(".legend").first.bounding_box()
    top = {"x": 0, "y": 0, "width": PAGE_WIDTH, "height": legend["y"] + legend["height"] + 16}
    page.screenshot(path=DOCS / "report.png", full_page=True, clip=top)


def main() -> None:
    program, *names = sys.argv[1:]
    pictures = {picture.__name__: picture for picture in [dashboard, retention, report]}
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        page = launch(playwright).new_page(locale="en-US")
        for name in names or pictures:
            pictures[name](page, program, Path(folder))


if __name__ == "__main__":
    main()
