from datetime import UTC, datetime

import pytest

from probeid.model.launch import Launch
from probeid.model.report import PackageChange
from probeid_orchestrator.history.changes import is_new_drift, kind_of_change
from probeid_orchestrator.history.model import ServerRecord, ToolRecord

URL = "https://mcp.example.invalid"


def launch(line):
    return Launch(url=line) if "://" in line else Launch(tuple(line.split()))


@pytest.mark.parametrize(
    ("before", "now", "packages", "kind"),
    [
        ("npx @a/b", "npx @a/b", ["@a/b", "zod"], "new version"),
        ("uvx My_Server@1", "uvx My_Server@2", ["my-server"], "new version"),
        ("docker run host:5000/a:1", "docker run host:5000/a:2", [], "new version"),
        ("npx a@1", "npx a@1", ["zod"], "dependencies"),
        ("npx a@1", "npx a@1 --fast", [], "launch"),
        ("npx a@1", "npx other@1", ["a", "other"], "launch"),
        (URL, f"{URL}/v2", [], "launch"),
        (URL, URL, [], "service"),
        ("npx a@1", "npx a@1", [], "unexplained"),
    ],
)
def test_kinds_of_change(before, now, packages, kind):
    changes = [PackageChange(name, "1", "2") for name in packages]
    assert kind_of_change(launch(before), launch(now), changes, relabelled=False, refused=True) == kind
    accepted = kind_of_change(launch(before), launch(now), changes, relabelled=False, refused=False)
    assert accepted == (None if kind in ("service", "unexplained") else kind)


def test_a_remote_server_with_a_new_label_is_a_new_version():
    assert kind_of_change(launch(URL), launch(URL), [], relabelled=True, refused=True) == "new version"


def seen(*refused, version="1"):
    tools = tuple(ToolRecord(name, "refused") for name in refused)
    verdict = "refused" if refused else "accepted"
    return ServerRecord(time=datetime.now(UTC), name="s", verdict=verdict, version=version, tools=tools)


def test_only_drift_that_is_news_is_new():
    assert is_new_drift(seen("a"), None) and is_new_drift(seen("a"), seen())
    assert is_new_drift(seen("a", "b"), seen("a")) and is_new_drift(seen("a", version="2"), seen("a"))
    assert not is_new_drift(seen("a"), seen("a", "b")) and not is_new_drift(seen(), seen("a"))
