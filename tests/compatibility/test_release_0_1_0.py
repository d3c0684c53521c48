"""The banks, keys, history and scripts of 0.1.0 keep working. See the README beside this file."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from probeid_orchestrator.store import Home, Store
from tests.support.command import Workspace, tools_of

RELEASE = Path(__file__).with_name("0.1.0")
KEY = "77745e14d43a6efe90ac00e874fcea2c"
LINEAGE = "400c1dc06db36008da3688016bca7565"
DIGEST = "sha256:431ae3de80c54cbaea144377a667a2a2e4e095d1f1a5624a8c4af8cfa19b0d04"


@pytest.fixture
def project(tmp_path):
    folder = shutil.copytree(RELEASE, tmp_path / "project")
    (folder / "home" / "signing-key.pem").chmod(0o600)  # Git does not keep this mode.
    return Workspace(folder)


def verdicts(report):
    return {name: tool["verdict"] for name, tool in tools_of(report).items()}


def test_the_bank_is_shown(project):
    bank = project.json("show", "shop")
    assert (bank["digest"], bank["key"], bank["sequence"]) == (DIGEST, KEY, 2)
    assert {tool["name"]: (tool["entries"], len(tool["masks"])) for tool in bank["tools"]} == {
        "price": (24, 0),
        "order": (24, 1),
        "stock": (24, 0),
    }


def test_the_same_server_is_accepted_and_the_history_grows(project):
    before = project.json("history")["servers"]
    assert [(run["run"], run["verdict"], len(run["tools"])) for run in before] == [
        (1, "accepted", 3),
        (2, "accepted", 3),
    ]
    report = project.json("verify", "shop", "--full")
    assert verdicts(report) == dict.fromkeys(["price", "order", "stock"], "accepted")
    *earlier, last = project.json("history")["servers"]
    assert earlier == before
    assert (last["run"], last["bank_digest"]) == (3, DIGEST)
    assert [tool["mismatches"] for tool in last["tools"]] == [0, 0, 0]


@pytest.mark.parametrize(
    ("tool", "old", "new"),
    [
        ("price", "3 * len", "4 * len"),
        ("order", "order.txt", "other.txt"),
        ("stock", "warehouse.invalid", "elsewhere.invalid"),
    ],
    ids=["answer", "file", "request"],
)
def test_a_changed_server_is_refused(project, tool, old, new):
    script = project.folder / "server" / "server.py"
    script.write_text(script.read_text().replace(old, new))
    found = verdicts(project.json("verify", "shop", "--", "python3", script, code=1))
    assert [name for name in found if found[name] == "refused"] == [tool]


def test_the_floor_still_stops_a_rollback(project):
    (earlier,) = (project.folder / "store" / "earlier").iterdir()
    earlier.replace(project.folder / "store" / "banks" / "shop.bank")
    assert "sequence" in project.run("show", "shop", code=5).stderr


def test_replacing_continues_the_lineage_under_the_same_key(project):
    project.run("admit", "shop", "--replace", "--tool=price", "--probes=8")
    bank = Store(project.folder / "store", Home(project.folder / "home")).load("shop").bank
    assert (bank.lineage, bank.sequence) == (LINEAGE, 3)
    assert project.json("show", "shop")["key"] == KEY


def test_the_script_prints_what_it_did(project):
    output = subprocess.check_output(
        [sys.executable, "script.py"], cwd=project.folder, env=project.env, text=True
    )
    assert output.splitlines() == [
        "['price']",
        "accepted 0 True",
        "{'price': 'accepted', 'order': 'skipped', 'stock': 'skipped'}",
        "ours",
        "True",
        "True 0.25",
    ]
