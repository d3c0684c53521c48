"""Servers that want credentials which the user does not have."""

import pytest

from probeid_orchestrator.launch.no_account import with_dummies
from probeid_orchestrator.launch.subjects import build_subject
from probeid_orchestrator.proxy.transport.live import as_stored
from tests.support.client_configs import with_servers
from tests.support.command import Workspace
from tests.support.toy import toy

SMALL, QUICK = ("--probes", 16), ("--depth=0",)
REAL = "ghp_" + "r3aL" * 9
PICKY = """
import os, uuid

assert os.environ["GITHUB_TOKEN"].startswith("ghp_") and sys.argv[1].startswith("--key=")
for name in ("SHOP_API_KEY", "SHOP_TENANT_ID"):
    if name not in os.environ:
        sys.exit(f"{name} environment variable is required")
uuid.UUID(os.environ["SHOP_TENANT_ID"])

@tool
def greet(name: str):
    return f"Hello {name}, {os.environ['GITHUB_TOKEN']}, {sys.argv[1]}"
"""


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    for name in ("GITHUB_TOKEN", "OTHER_KEY"):
        monkeypatch.delenv(name, raising=False)
    return Workspace(tmp_path)


def test_unset_and_demanded_credentials_get_placeholders_that_later_checks_keep(workspace, monkeypatch):
    program, *arguments = toy(workspace.folder, PICKY)
    entry = {
        "command": program,
        "args": [*arguments, "--key=${OTHER_KEY}"],
        "env": {"GITHUB_TOKEN": "${GITHUB_TOKEN}"},
    }
    config = with_servers(workspace.folder, one=entry)
    (bank,) = workspace.json("admit", "--config", config, *SMALL)["servers"]
    assert bank["notes"][:4] == [
        "GITHUB_TOKEN is not set, so it got a placeholder.",
        "OTHER_KEY is not set, so it got a placeholder.",
        "The server would not start without SHOP_API_KEY, so it got a placeholder.",
        "The server would not start without SHOP_TENANT_ID, so it got a placeholder.",
    ]
    workspace.run("audit", "--config", config, *QUICK)
    monkeypatch.setenv("GITHUB_TOKEN", REAL)
    monkeypatch.setenv("OTHER_KEY", "another-real-key")
    workspace.run("audit", "--config", config, *QUICK)
    workspace.run("verify", "one", "--secret", "GITHUB_TOKEN", *QUICK)


def test_the_live_server_gets_the_real_credential(workspace, monkeypatch):
    subject = with_dummies(build_subject("one", ["GITHUB_TOKEN"], command=["server"]), ["GITHUB_TOKEN"])
    assert subject.launch.env["GITHUB_TOKEN"].startswith("ghp_")
    assert as_stored(subject, {"GITHUB_TOKEN": "typed"}).env["GITHUB_TOKEN"] == "typed"
    monkeypatch.setenv("GITHUB_TOKEN", REAL)
    assert as_stored(subject, {}).env["GITHUB_TOKEN"] == REAL


def test_a_server_that_is_not_isolated_gets_none(workspace):
    command = toy(workspace.folder, PICKY)
    failed = workspace.run("admit", "one", "--network", "--secret", "GITHUB_TOKEN", "--", *command, code=4)
    assert "set GITHUB_TOKEN in the environment" in failed.stderr


@pytest.mark.parametrize("demand", ["SHOP_REGION is required", "SHOP_API_KEY is required"])
def test_a_start_that_no_placeholder_mends_still_fails(workspace, demand):
    command = toy(workspace.folder, f"sys.exit({demand!r})")
    assert demand in workspace.run("admit", "one", "--", *command, code=4).stderr
