"""Listing a loopback copy of the MCP registry's API."""

from datetime import UTC, datetime, timedelta

import pytest

from probeid.errors import CouldNotRunError
from probeid_orchestrator.census.entries import Permissions
from probeid_orchestrator.census.leases import Lease
from probeid_orchestrator.census.sources.source import Source
from probeid_orchestrator.history.database import open_history
from tests.support.mcp_registry import mcp_registry


@pytest.fixture
def api(monkeypatch):
    monkeypatch.setattr("probeid.limits.REMOTE_BACKOFF_SECONDS", 0)
    with mcp_registry() as served:
        yield served


def entries(url, **source):
    return list(Source(Permissions(), [url], **source).entries(None))


@pytest.mark.parametrize("path", ["", "/", "/v0.1", "/v0.1/servers"])
def test_every_page_is_read_and_only_latest_versions(api, path):
    for number in range(230):
        api.publish(f"com.example/s{number:03} &+", "1.0.0")
        api.publish(f"com.example/s{number:03} &+", "1.1.0")
    found = entries(api.url + path)
    assert [(one.name, one.version) for one in found] == [
        (f"com.example/s{n:03} &+", "1.1.0") for n in range(230)
    ]
    assert len(api.queries) == 3


def test_old_versions_are_left_out_where_a_registry_sends_them(api):
    api.ignored.add("version")
    api.publish("com.example/a", "1.0.0")
    api.publish("com.example/a", "2.0.0")
    assert [entry.version for entry in entries(api.url)] == ["2.0.0"]


def test_deleted_entries_are_listed_and_never_run(api):
    for status in ("active", "deleted", "deprecated"):
        api.publish(f"com.example/{status}", "1.0.0", status=status)
    found = {entry.status: bool(entry.launch.command) for entry in entries(api.url)}
    assert found == {"active": True, "deleted": False, "deprecated": True}


def test_updated_since_and_the_operators_own_filter(api):
    for name, year in (("old-a", 2020), ("new-a", 2024), ("new-b", 2024)):
        api.publish(f"com.example/{name}", "1.0.0", updated=datetime(year, 1, 1, tzinfo=UTC))
    since = datetime.fromisoformat("2022-06-01T02:00:00+02:00")
    assert [entry.name for entry in entries(f"{api.url}?search=-a", updated_since=since)] == [
        "com.example/new-a"
    ]
    assert api.queries[0]["updated_since"] == "2022-06-01T00:00:00Z"
    assert entries(api.url, updated_since=datetime.now(UTC)) == []


@pytest.mark.parametrize(
    "odd", [b"[" * 2000 + b"]" * 2000, b"9" * 5000, b'"\xff"'], ids=["deep", "long number", "not UTF-8"]
)
def test_what_one_publisher_wrote_does_not_spoil_the_page(api, odd):
    entry = b'{"name": "odd", "_meta": {"mine": %s}, "description": "[[\\"", "version": "1"}' % odd
    api.canned.append((200, b'{"servers": [%s, {"name": "next", "version": "2"}]}' % entry))
    assert [(one.name, one.version) for one in entries(api.url)] == [("odd", "1"), ("next", "2")]


def test_a_listing_has_an_end(api, monkeypatch):
    monkeypatch.setattr("probeid.limits.REGISTRY_ENTRIES", 3)
    api.canned.append((200, b'{"servers": [{}, {}, {}, {}]}'))
    with pytest.raises(CouldNotRunError, match="more than 3 entries"):
        entries(api.url)


def test_a_busy_registry_is_asked_again(api):
    api.publish("com.example/a", "1.0.0")
    api.canned += [(429, b""), (503, b"")]
    assert len(entries(api.url)) == 1


@pytest.mark.parametrize(
    ("replies", "said"),
    [
        ([(500, b"")] * 4, "answered 500"),
        ([(302, b"")], "answered 302"),
        ([(200, b"<html>")], "check the URL"),
        ([(200, b'{"servers": {"a": 1}}')], "check the URL"),
        ([(200, b'{"servers": [], "metadata": {"nextCursor": "a"}}')] * 2, "never reach its last page"),
        (
            [(200, b'{"servers": [{}], "metadata": {"nextCursor": "a"}}'), (404, b"")],
            "page 2 .* answered 404",
        ),
        ([(200, b'{"servers": [], "metadata": {"nextCursor": "%s"}}' % (b"a" * 70_000))], "check the URL"),
        ([(200, b" " * (33 << 20))], "over 32 MiB"),
    ],
    ids=["failing", "redirect", "html", "shape", "loop", "cut short", "long cursor", "huge"],
)
def test_a_listing_that_is_not_whole_is_an_error(api, replies, said):
    api.canned += replies
    with pytest.raises(CouldNotRunError, match=said) as raised:
        entries(api.url.replace("//", "//me:hunter2@"))
    assert "hunter2" not in str(raised.value)


def test_a_sources_identity_holds_no_credential():
    source = Source(Permissions(), ["https://me:hunter2@registry.example.invalid/?search=a&api_key=hunter2"])
    assert source.identity == "https://registry.example.invalid?search=a"


def test_since_the_last_sweep_takes_what_that_left_unchecked_and_no_more(api, tmp_path):
    for name in ("done", "left"):
        api.publish(f"com.example/{name}", "1.0.0")
    source = Source(Permissions(), [api.url], updated_since="last")
    with open_history(tmp_path, create=True) as history:
        run = history.begin(source.identity, started=datetime.now(UTC) + timedelta(hours=1)).id
        lease = Lease(history, run, is_alone=True)
        lease.claim("com.example/left")
        lease.put_off("com.example/left", "the disk is full")
        history.finish(run)
    assert [entry.name for entry in source.entries(tmp_path)] == ["com.example/left"]
