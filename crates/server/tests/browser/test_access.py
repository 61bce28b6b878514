"""Tokens, proxies and other sites."""

import contextlib
import http.client
import http.server
import json
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from browsing import Flag, Start, choose, open_tab, showing, sign_in
from playwright.sync_api import Page, expect

from serving import Client

Handler = http.server.BaseHTTPRequestHandler
Answer = Callable[[Handler], None]


@contextlib.contextmanager
def listening(answer: Answer) -> Iterator[int]:
    """Serves GET requests on loopback with `answer(handler)`, and gives the port."""
    methods = {"do_GET": answer, "log_message": lambda *_: None}
    handler = type("Handler", (Handler,), methods)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def reply(handler: Handler, status: int, headers: list[tuple[str, str]], body: bytes) -> None:
    # The browser hangs up on a request that it no longer wants.
    with contextlib.suppress(ConnectionError):
        handler.send_response_only(status)
        for name, value in headers:
            handler.send_header(name, value)
        handler.end_headers()
        handler.wfile.write(body)


def proxy_to(port: int) -> Answer:
    """Passes on what is under /cohorts/, with its Host, as the docs ask of a proxy."""

    def answer(handler: Handler) -> None:
        if not handler.path.startswith("/cohorts/"):
            return reply(handler, 404, [], b"")
        try:
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as upstream:
                upstream.request("GET", handler.path.removeprefix("/cohorts"), headers=dict(handler.headers))
                response = upstream.getresponse()
                body = response.read()
        except OSError:
            return reply(handler, 502, [("Content-Type", "text/html")], b"<h1>Bad Gateway</h1>")
        reply(handler, response.status, response.getheaders(), body)

    return answer


def token_flags(folder: Path, token: str) -> list[Flag]:
    (folder / "token").write_text(token)
    return ["--token-file", folder / "token"]


def test_it_works_behind_a_proxy_with_its_own_name_and_prefix(
    page: Page, start: Start, own_store: list[Flag], tmp_path: Path
) -> None:
    server, port = start(*own_store, *token_flags(tmp_path, "open-sesame"))
    with listening(proxy_to(port)) as proxy:
        page.goto(f"http://analytics.localhost:{proxy}/cohorts/")
        sign_in(page, "open-sesame")
        open_tab(page, "Lifecycle")
        choose(page, "Where", "country=FR")
        page.reload()
        showing(page, "where country=FR")
        assert "/cohorts/?view=lifecycle" in page.url
        with page.expect_download() as download:
            page.get_by_role("link", name="Download CSV").click()
        assert download.value.path().read_text().startswith("period,segment,group,")

        server.kill()
        expect(page.locator("#trouble")).to_contain_text("The server cannot be reached: the answer was 502")
        showing(page, "where country=FR")


def test_a_changed_token_or_signing_out_leaves_nothing_of_the_store(
    page: Page, start: Start, own_store: list[Flag], tmp_path: Path
) -> None:
    def assert_signed_out() -> None:
        expect(page.get_by_label("Token")).to_be_focused()
        assert "2026" not in page.content() and "Korea" not in page.content()
        assert page.evaluate("sessionStorage.length") == 0

    server, port = start(*own_store, *token_flags(tmp_path, "first-token"))
    page.goto(f"http://127.0.0.1:{port}/")
    sign_in(page, "first-token")
    showing(page, "Retention by week")
    server.kill()
    server.wait()

    start(*own_store, *token_flags(tmp_path, "second-token"), port=port)
    expect(page.locator("#refusal")).to_have_text("That token is wrong.")
    assert_signed_out()
    sign_in(page, "second-token")
    showing(page, "Retention by week")
    assert "second-token" not in page.content() + page.url
    page.get_by_role("button", name="Sign out").click()
    assert_signed_out()


def test_a_page_of_another_site_can_neither_read_nor_write(page: Page, start: Start, own_store: list[Flag]) -> None:
    _, port = start(*own_store)
    api = f"http://127.0.0.1:{port}/api"
    with listening(lambda handler: reply(handler, 200, [("Content-Type", "text/html")], b"<p>Elsewhere")) as other:
        page.goto(f"http://localhost:{other}/")
        attempt = "([url, options]) => fetch(url, options).then((it) => it.text(), () => '')"
        event = json.dumps({"user": 1, "time": "2026-05-10", "event": "forged"})
        assert page.evaluate(attempt, [f"{api}/store", {}]) == ""
        page.evaluate(attempt, [f"{api}/events", {"method": "POST", "mode": "no-cors", "body": event}])
    assert b'route="/api/events",status="403"} 1' in Client(port).send("/metrics").body
