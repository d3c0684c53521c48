import json
import os
import pty
import subprocess

import pytest

from tests.support.command import PROBEID, Workspace, tools_of
from tests.support.toy import toy

SHOP = """
import time, uuid

@tool
def price(count: int):
    return {"total": count * 3, "receipt": str(uuid.uuid4())}

@tool
def broken(text: str):
    raise RuntimeError("out of order")
"""
DEARER = SHOP.replace("* 3", "* 4")


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project").mkdir()
    return Workspace(tmp_path / "project")


def on_a_terminal(project, *args, typed=b""):
    ours, theirs = pty.openpty()
    env = project.env | {"TERM": "xterm"}
    with subprocess.Popen([PROBEID, *args], env=env, stdin=theirs, stdout=theirs, stderr=theirs) as run:
        os.close(theirs)
        os.write(ours, typed)
        screen = b""
        with os.fdopen(ours, "rb", buffering=0) as terminal, pytest.raises(OSError):
            while True:
                screen += terminal.read(65536)
    return run.returncode, screen.decode()


def test_coverage_and_masks_are_shown(project, tmp_path):
    admitted = project.json("admit", "shop", "--probes", "32", "--", *toy(tmp_path, SHOP))
    tools = tools_of(admitted)
    assert admitted["verdict"] == "admitted"
    assert tools["price"]["entries"] == 32 >= tools["price"]["real_answers"] > 24
    assert 0 < tools["price"]["unchecked"] < 1
    assert (tools["broken"]["real_answers"], tools["broken"]["weak"]) == (0, True)
    assert project.json("show", "shop")["tools"] == list(tools.values())
    shown = project.run("show", "shop").stdout
    assert "receipt" in shown.partition("Masks")[2]
    assert "weak:" in shown
    assert project.run("show").stdout == "shop\n"


def test_replace_shows_the_change_asks_and_keeps_the_earlier_bank(project, tmp_path):
    (tmp_path / "examples.json").write_text(json.dumps([{"tool": "price", "arguments": {"count": 7}}]))
    settings = ["--examples", tmp_path / "examples.json", "--ignore", "broken:output"]
    project.run("admit", "shop", "--probes", "32", *settings, "--", *toy(tmp_path, SHOP))
    file = project.folder / "store" / "banks" / "shop.bank"
    before = file.read_bytes()
    toy(tmp_path, DEARER)

    code, screen = on_a_terminal(project, "admit", "shop", "--replace", typed=b"n\n")
    assert (code, file.read_bytes()) == (2, before)
    assert "total" in screen.partition("Trust the server as it is now?")[0]
    assert "━" in screen  # A progress bar.

    assert "total" in project.run("admit", "shop", "--replace", "--probes", "32").stderr
    bank = project.json("show", "shop")
    assert (bank["sequence"], bank["rules"]) == (2, ["ignore broken:output"])
    assert before in project.stored().values()
    project.run("verify", "shop")


def test_one_bad_server_in_a_config_does_not_stop_the_rest(project, tmp_path):
    config = project.config(missing=["no-such-program"], shop=toy(tmp_path, SHOP))
    outcome = project.json("admit", "--config", config, "--probes", "16", code=4)
    assert [(each["name"], each["verdict"]) for each in outcome["servers"]] == [
        ("missing", "error"),
        ("shop", "admitted"),
    ]
    audit = project.json("audit", "--config", config, code=4)
    assert [(each["verdict"], each["cause"]) for each in audit["servers"]] == [
        ("error", "no bank"),
        ("accepted", None),
    ]
