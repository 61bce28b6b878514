"""Every page is legible, wide and narrow, light and dark. Their pictures go to target/dashboard."""

import subprocess
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from browsing import PHONE, PICTURES, WIDE, Start, showing
from playwright.sync_api import Page

WCAG_AA = {"runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"], "resultTypes": ["violations"]}
LONG_STEP = "Added a product to the basket, from the page of search results"

# Lists the text in charts that is small, that sticks out of its chart, or that lies on other text.
CHART_FAULTS = """() => [...document.querySelectorAll("svg.chart")].flatMap((chart) => {
  const frame = chart.getBoundingClientRect();
  const texts = [...chart.querySelectorAll("text")].map((text) => [text.textContent, text.getBoundingClientRect()]);
  const overlap = (a, b) => a !== b && a.left < b.right - 1 && b.left < a.right - 1
    && a.top < b.bottom - 4 && b.top < a.bottom - 4;
  const isFaulty = ([, box]) => box.height < 12 || box.left < frame.left - 2 || box.right > frame.right + 2
    || texts.some(([, other]) => overlap(box, other));
  return texts.filter(isFaulty).map(([text]) => text);
})"""

# Scrolls each table to its right end, and lists the naming cells that then are hidden or take most of it.
TABLE_FAULTS = """() => [...document.querySelectorAll(".scroll")].flatMap((table) => {
  if (table.scrollWidth <= table.clientWidth) return [];
  table.scrollLeft = table.scrollWidth;
  const frame = table.getBoundingClientRect();
  const names = [...table.querySelectorAll("thead :is(.name, th:first-child)")];
  const faults = names.filter((name, index) => {
    const box = name.getBoundingClientRect();
    const edge = names[index - 1]?.getBoundingClientRect().right ?? frame.left;
    return box.left < edge - 1 || box.right > frame.left + 0.55 * frame.width;
  });
  table.scrollLeft = 0;
  return faults.map((name) => name.textContent);
})"""


def assert_legible(page: Page, name: str, audits: bool = True) -> None:
    for size, viewport, theme in [("wide", WIDE, "light"), ("phone", PHONE, "dark")]:
        page.set_viewport_size(viewport)
        page.emulate_media(color_scheme=theme)
        page.screenshot(path=PICTURES / f"{name}-{size}.png", full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), "the page scrolls sideways"
        assert page.evaluate(CHART_FAULTS) == []
        assert page.evaluate(TABLE_FAULTS) == []
        if audits:
            audit = Axe().run(page, options=WCAG_AA)
            assert audit.violations_count == 0, audit.generate_report()


@pytest.mark.parametrize(
    ("name", "query", "text"),
    [
        ("retention", "where=country+not+in+US,DE", "Retention by week"),
        ("active", "view=active&by=country&from=2026-05-01", "DAU/MAU"),
        ("lifecycle", "view=lifecycle", "Resurrected"),
        ("funnel", f"view=funnel&step=view&step={LONG_STEP}&step=pay&by=country", "upper bounds"),
        ("ab", "view=ab&offsets=1,7,90", "not yet"),
    ],
)
def test_each_view(page: Page, site: str, name: str, query: str, text: str) -> None:
    page.goto(f"{site}?{query}")
    showing(page, text)
    assert_legible(page, name)


def test_the_empty_page_and_the_login(page: Page, start: Start, tmp_path: Path) -> None:
    (tmp_path / "token").write_text("open-sesame")
    _, port = start("--store", tmp_path / "new.cohorts", "--token-file", tmp_path / "token")
    page.goto(f"http://127.0.0.1:{port}/")
    page.get_by_label("Token").fill("open-sesame")
    assert_legible(page, "login")
    page.get_by_role("button", name="Open the dashboard").click()
    showing(page, "No events yet", "empty")
    assert_legible(page, "empty")


def test_the_pages_that_commands_write(page: Page, program: str, log: Path, tmp_path: Path) -> None:
    with (tmp_path / "map.html").open("w") as file:
        sampled = ["--period", "day", "--backend", "sample-0.5", "--to", "2026-03-21", "--format", "html"]
        subprocess.run([program, "retention", log, *sampled], stdout=file, check=True)
    subprocess.run([program, "compare", log, "--max-error", "5%", "--out", tmp_path], check=True)
    for name in ["map", "report"]:
        page.goto((tmp_path / f"{name}.html").as_uri())
        # An audit of thousands of cells is slow, and these pages have the dashboard's colours.
        assert_legible(page, name, audits=False)
