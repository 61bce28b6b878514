"""Segment's own SDKs against a real server. `scripts/test-sdks` installs them and runs this."""

import json
import os
import subprocess
from functools import partial

import openapi_spec_validator
import pytest
import segment.analytics

from serving import ROOT, Client, serve

TOKEN = "a-token-for-these-tests"


@pytest.fixture
def port(tmp_path, monkeypatch):
    monkeypatch.setenv("COHORTKIT_TOKEN", TOKEN)
    with serve(os.environ["COHORTKIT"], "--store", tmp_path / "store", "--segment", "country") as (_, port):
        yield port


def send_with_python(host, key, gzip):
    """Says whether the SDK saw no error."""
    errors = []
    client = segment.analytics.Client(
        key, host=host, gzip=gzip, max_retries=0, on_error=lambda error, _: errors.append(error)
    )
    for user in range(300):
        client.track(f"user-{user}", "Paid", {"country": "FR" if user % 3 == 0 else "PE"})
    client.identify("ada", {"country": "GB"})
    client.page("ada", name="Home", properties={"country": "GB"})
    client.track(anonymous_id="device", event="Paid")
    client.shutdown()
    return not errors


def send_with_node(host, key):
    return subprocess.run(["node", ROOT / "target/sdks/send.js", host, key]).returncode == 0


SENDERS = {
    "python": partial(send_with_python, gzip=False),
    "python-gzip": partial(send_with_python, gzip=True),
    "node": send_with_node,
}


def get(port, path):
    connection = Client(port).connection
    connection.request("GET", path, headers={"Authorization": f"Bearer {TOKEN}"})
    return json.load(connection.getresponse())


@pytest.mark.parametrize("sdk", SENDERS)
def test_an_sdk_writes_users_names_and_segments(port, sdk):
    assert SENDERS[sdk](f"http://127.0.0.1:{port}", TOKEN)
    assert get(port, "/api/store")["events"] == ["Paid", "identify", "page"]
    users = {}
    for row in get(port, "/api/active?period=day&by=country")["rows"]:
        users[row["segment"]] = users.get(row["segment"], 0) + row["users"]
    assert users == {"FR": 100, "PE": 200, "GB": 1}


@pytest.mark.parametrize("sdk", SENDERS)
def test_a_wrong_write_key_is_an_error_and_stores_nothing(port, sdk):
    assert not SENDERS[sdk](f"http://127.0.0.1:{port}", "another-key")
    assert get(port, "/api/store")["events"] == []


def test_the_openapi_document_is_valid(port):
    document = get(port, "/openapi.json")
    openapi_spec_validator.validate(document)
    assert "/v1/batch" in document["paths"]
