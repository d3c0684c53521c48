"""What is said of tools that wrap a web API: their labels, their samples, and requests that have no reply."""

import json

import pytest
from msgspec.structs import replace

from probeid.model.upstream import Reply, Route, Upstream
from probeid_orchestrator.store import Home, Store
from tests.support.command import Workspace, tools_of
from tests.support.toy import toy

pytestmark = pytest.mark.xdist_group("coverage of wrappers")

SHOP = """
import socket, urllib.parse, urllib.request

def get(path, text):
    query = urllib.parse.urlencode({"q": text})
    return urllib.request.urlopen(f"http://shop.example.invalid/{path}?{query}").read()

@tool
def shout(text: str):
    return text.upper() + "\\x1b[31m" * 200

@tool
def search(text: str):
    get(PATH, text)
    raise ValueError("no reply will do")

@tool
def count(text: str):
    socket.create_connection(("store.example.invalid", 7001))
"""


def shop(workspace):
    return toy(workspace.folder, f"PATH = 'search'\n{SHOP}")


@pytest.fixture(scope="module")
def admitted(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("shop"))
    printed = workspace.run("admit", "shop", "--probes", 16, "--", *shop(workspace)).stdout
    return workspace, printed


def test_admit_and_show_say_what_is_covered(admitted):
    workspace, printed = admitted
    assert "1 on requests only, 1 on errors only" in printed
    tools = {tool["name"]: tool for tool in workspace.json("show", "shop")["tools"]}
    assert {name: (tool["covers"], tool["weak"]) for name, tool in tools.items()} == {
        "shout": ("answers", False),
        "search": ("requests only", False),
        "count": ("errors only", True),
    }
    assert tools["search"]["real_answers"] == tools["search"]["distinct_answers"] == 0


def test_every_report_says_what_is_covered(admitted):
    workspace, _ = admitted
    report = workspace.json("verify", "shop", "--depth=0", "--", *shop(workspace))
    assert tools_of(report)["search"]["covers"] == "requests only"
    for form in ("terminal", "markdown", "html", "junit"):
        text = workspace.run("report", "--format", form).stdout
        assert "3 tools: 2 accepted, 1 weak; 1 on requests only, 1 on errors only" in text
        assert "accepted (requests only)" in text
    (run,) = json.loads(workspace.run("report", "--format", "sarif").stdout)["runs"]
    alerts = {result["ruleId"]: result["properties"]["covers"] for result in run["results"]}
    assert alerts == {"probeid/requests-only": "requests only", "probeid/weak": "errors only"}


def test_strict_takes_requests_only_as_weak(admitted):
    workspace, _ = admitted
    strictly = ("shop", "--depth=0", "--strict", "--tool", "search", "--", *shop(workspace))
    (server,) = workspace.json("verify", *strictly, code=3)["servers"]
    assert "--replies" in server["reason"]
    assert "--examples" in server["reason"]


def test_samples_are_printable_and_capped(admitted):
    workspace, _ = admitted
    printed = workspace.run("show", "shop", "--tool", "shout", "--samples", 2).stdout
    assert (printed.count("Entry "), "\x1b" in printed, "These are probes" in printed) == (2, False, True)
    assert len(printed) < 2000
    (sample,) = workspace.json("show", "shop", "--tool", "search", "--samples", 1)["samples"]
    assert sample["calls"][-1]["requests"][0]["request"].startswith("GET shop.example.invalid/search")
    assert "It has shout" in workspace.run("show", "shop", "--tool", "x", "--samples", 1, code=2).stderr
    assert "--tool TOOL" in workspace.run("show", "shop", "--samples", 1, code=2).stderr


def save_searches(workspace, name, upstream, label, **marks):
    """The admitted searches as another bank, with these replies. It does not say what it covers."""
    store = Store(workspace.folder / "store", Home(workspace.folder / "home"))
    bank = store.load("shop").bank

    def remade(step):
        bare = ({k: v for k, v in event.items() if k != "reply"} for event in step.expected.network)
        network = [event | marks if event["kind"] == "http" else event for event in bare]
        return replace(step, label=label, expected=replace(step.expected, network=network))

    sending = [
        replace(entry, steps=tuple(map(remade, entry.steps)))
        for entry in bank.recording.entries
        if all(step.call.tool == "search" and step.expected.network for step in entry.steps)
    ]
    profiles = {tool: replace(profile, covers=None) for tool, profile in bank.recording.profiles.items()}
    recording = replace(bank.recording, entries=tuple(sending), profiles=profiles, upstream=upstream)
    store.save(name, bank.launch, recording, bank.fixture)


def test_a_request_is_shown_with_its_reply_or_as_having_none(admitted):
    workspace, _ = admitted
    upstream = Upstream((Route("GET", "*", "/search", usual=(0,)),), (Reply('{"hits": 481516}'),))
    save_searches(workspace, "replied", upstream, "error", reply=0)
    printed = workspace.run("show", "replied", "--tool", "search", "--samples", 1).stdout
    assert '200 {"hits": 481516}' in printed
    moved = toy(workspace.folder, f"PATH = 'moved'\n{SHOP}", "moved")
    report = workspace.json("verify", "replied", "--depth=0", "--tool", "search", "--", *moved, code=1)
    assert tools_of(report)["search"]["reason"] == "sends a request that matches no admitted reply"
    explained = workspace.run("diff", code=1).stdout
    assert "the request GET shop.example.invalid:80/moved matches no admitted reply" in explained
    assert "network[0].path" in explained
    assert "network[0].reply" not in explained


def test_a_bank_of_the_first_release_is_labelled_afresh_and_judged_as_before(admitted):
    workspace, _ = admitted
    save_searches(workspace, "old", None, "real")
    shown = workspace.json("show", "old")
    (search,) = (tool for tool in shown["tools"] if tool["name"] == "search")
    assert (search["covers"], search["real_answers"], search["weak"]) == ("requests only", 0, False)
    assert "probeid admit old --replace" in shown["notes"][-1]
    workspace.run("verify", "old", "--depth=0", "--strict", "--tool", "search", "--", *shop(workspace))
