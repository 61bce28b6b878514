"""The controls, the address and the requests agree."""

import re
from urllib.parse import urlencode

import pytest
from browsing import Flag, Start, address, choose, control, enter, open_tab, showing
from playwright.sync_api import Page, expect

from serving import Client

MARKUP = '<img src=x onerror="document.title=1">'


@pytest.mark.parametrize("view", ["retention", "active", "lifecycle", "funnel", "ab"])
def test_every_parameter_of_the_api_has_a_control(page: Page, site: str, view: str) -> None:
    refusal = page.request.get(f"{site}api/{view}?unknown=1").json()["error"]
    # `steps` is another spelling of `step`, and the format is the link to the CSV.
    parameters = set(refusal.split("choose from ")[1].split(", ")) - {"steps", "format"}
    assert "period" in parameters
    page.goto(f"{site}?view={view}")
    for parameter in parameters:
        expect(page.locator(f"[data-parameter={parameter}] :is(select, input)").first).to_be_visible()


def test_the_table_the_tiles_and_the_csv_are_those_of_the_api(page: Page, site: str) -> None:
    page.goto(f"{site}?view=active&where=country%3DFR")
    showing(page, "where country=FR")
    csv = page.request.get(f"{site}api/active?window=1,7,30&where=country%3DFR&format=csv").text()
    newest = [f"*{int(line.split(',')[4]):,}" for line in csv.splitlines()[-3:]]
    assert page.locator("tbody tr").first.locator("td").all_inner_texts()[:3] == newest
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    assert download.value.suggested_filename == "active.csv"
    assert download.value.path().read_text() == csv

    everyone = page.request.get(f"{site}api/active").json()["rows"][-1]["users"]
    expect(page.locator("#active-1 strong")).to_have_text(f"{everyone:,}")
    for tile in page.locator(".tiles small").all():
        expect(tile).to_contain_text("Everyone")


def test_dates_and_filters_follow_from_tab_to_tab_and_back(page: Page, site: str) -> None:
    page.goto(f"{site}?from=2026-03-09")
    enter(page, "From", "2026-04-06")
    control(page, "To").fill("2026-04-26")
    choose(page, "Where", "variant=new")
    for tab in ["Active users", "Lifecycle", "Retention"]:
        open_tab(page, tab)
        showing(page, re.compile(f"{tab}.*from 2026-04-06, to 2026-04-26, where variant=new", re.DOTALL))
        expect(control(page, "From")).to_have_value("2026-04-06")
    for _ in range(6):
        page.go_back()
    showing(page, "from 2026-03-09, on")
    expect(control(page, "From")).to_have_value("2026-03-09")
    expect(control(page, "Where")).to_have_value("")


def test_a_change_drops_no_other_parameter(page: Page, site: str) -> None:
    others = [("view", "ab"), ("shares", "control=9,new=1"), ("start-event", "view"), ("as-of", "2026-05-03")]
    others.append(("utm_source", "newsletter"))
    page.goto(f"{site}?{urlencode(others)}")
    showing(page, "give the intended split with “Shares”")
    expect(page.locator("#ignored")).to_contain_text("utm_source")
    choose(page, "Control", "new")
    showing(page, "the rate less that of new")
    assert address(page) == [*others, ("control", "new")]


def test_every_kind_of_filter_can_be_built_and_read_back(page: Page, site: str) -> None:
    page.goto(site)
    choose(page, "Where", "country=FR")
    choose(page, "Match", "is not")
    showing(page, "where country!=FR")
    choose(page, "Nor", "Korea, South")
    choose(page, "And where", "variant=new")
    page.reload()
    showing(page, 'where country not in FR,"Korea, South" and variant=new')
    expect(control(page, "Nor").first).to_have_value("Korea, South")
    control(page, "Match").first.select_option("is")
    showing(page, 'where country in FR,"Korea, South" and variant=new')
    choose(page, "Where", "")
    showing(page, "where variant=new")


def test_a_funnel_can_be_built_by_keyboard(page: Page, site: str) -> None:
    page.goto(f"{site}?view=funnel")
    showing(page, "A funnel needs steps", "empty")
    for _ in range(6):
        page.keyboard.press("Tab")
    for number, letter in enumerate("vAp", 1):
        expect(control(page, f"Step {number}")).to_be_focused()
        page.keyboard.press(letter)
        page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    page.keyboard.type("7d\n")
    showing(page, "within 7d")
    showing(page, "2. Added a product to the basket, from")
    control(page, "Per cohort").press("Space")
    showing(page, "2026-05-10")
    expect(control(page, "Per cohort")).to_be_focused()


def test_typing_a_date_makes_one_step_of_history_and_no_error(page: Page, site: str) -> None:
    page.goto(f"{site}?from=2026-03-09")
    showing(page, "from 2026-03-09")
    asked = []
    page.on("request", lambda request: asked.extend(re.findall(r"retention\?.*to=([\d-]*)", request.url)))
    before = page.evaluate("history.length")
    control(page, "To").press_sequentially("04122026", delay=30)
    showing(page, "to 2026-04-12")
    assert page.evaluate("history.length") == before + 1
    assert set(asked) == {"2026-04-12"}


def test_windows_suit_the_period(page: Page, site: str) -> None:
    page.goto(f"{site}?view=active&period=day&window=1,7,30")
    choose(page, "Period", "month")
    showing(page, "MAU/3 months")
    expect(control(page, "Windows")).to_have_value("1,3")


def test_messages_name_controls(page: Page, site: str) -> None:
    page.goto(site)
    enter(page, "Offsets", "soon")
    showing(page, "“Offsets” cannot be soon: expected periods", "error")
    for query, message in [
        ("from=2026-05-01&to=2026-04-01", "“From” 2026-05-01 is later than “To” 2026-04-01"),
        ("view=ab&shares=new%3D1", "“Shares” must give a share"),
        ("start-event=--from", 'There is no event "--from"'),
    ]:
        page.goto(f"{site}?{query}")
        showing(page, message, "error")


def test_new_data_appears_as_text_and_does_not_disturb_typing(page: Page, start: Start, own_store: list[Flag]) -> None:
    _, port = start(*own_store)
    page.goto(f"http://127.0.0.1:{port}/")
    control(page, "Offsets").press_sequentially("1,2")
    Client(port).send("/api/events", {"user": 1, "time": "2026-05-10", "event": MARKUP, "country": MARKUP})
    Client(port).send("/api/heartbeat", {"users": [1, 2, 3]})
    expect(control(page, "Where")).to_contain_text(MARKUP)
    expect(page.locator("#online strong")).to_have_text("3")
    page.keyboard.type(",3\n")
    choose(page, "Where", f"country={MARKUP}")
    showing(page, f"where country={MARKUP}")
    assert ("offsets", "1,2,3") in address(page)
    expect(page.locator("main img")).to_have_count(0)
