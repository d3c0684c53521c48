"""Every config that we know where to find is also kept from servers."""

import sys
from pathlib import Path

import pytest

from probeid_orchestrator.configs import places
from probeid_sandbox.discovery.private import holds_credentials


@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_every_place_counts_as_holding_credentials(monkeypatch, platform):
    def examples(folder, *patterns):
        return [folder / pattern.replace("**", "deep").replace("*", "any") for pattern in patterns]

    monkeypatch.setattr(sys, "platform", platform)
    monkeypatch.setattr(places, "_in", examples)
    monkeypatch.setattr(places, "drives", lambda: Path("/mnt"))
    monkeypatch.setattr(places, "windows_home", lambda: Path("/mnt/c/Users/someone"))
    monkeypatch.setattr(places.os.path, "isfile", lambda path: "plugins" not in str(path))
    found = places.find_configs(Path.cwd())
    assert Path.cwd() / ".kiro/agents/any.json" in found
    assert [path for path in found if not holds_credentials(path)] == []


@pytest.mark.parametrize("code", [".claude/plugins/cache/a/1/index.js", ".gemini/extensions/a/package.json"])
def test_the_code_of_a_plugin_does_not(code):
    assert not holds_credentials(Path.home() / code)
