"""`admit --replace --tool X` approves X, and nothing else."""

import pytest

from probeid.bank.model import Entry, Recording, Step, ToolProfile
from probeid.bank.renewal import with_tools_renewed
from probeid.errors import UsageError
from probeid.model.calls import Call, Observation
from probeid.model.listing import Listing
from probeid_orchestrator import api
from tests.support.banks import default_store, run
from tests.support.packages import admit, checked
from tests.support.toy import toy

SOURCE = """
import socket

def get(path):
    with socket.create_connection(("api.example.com", 80)) as connection:
        head = f"GET {path} HTTP/1.1\\r\\nHost: api.example.com\\r\\nConnection: close\\r\\n\\r\\n"
        connection.sendall(head.encode())
        return json.loads(connection.makefile("rb").read().partition(b"\\r\\n\\r\\n")[2])

@tool
def price(item: int):
    return get(f"/prices/{int(item)}")["price"]

@tool
def stock(item: int):
    return item
"""
ASKS = SOURCE.replace("return item", 'return get(f"/stock/{int(item)}")["count"]')
ADDED = "@tool\ndef more():\n    return 1"


def verdicts(server):
    return {tool["name"]: tool["verdict"] for tool in server["tools"]}


def test_the_other_tools_keep_their_entries_and_their_replies(tmp_path):
    def recording():
        return default_store().load("shop").bank.recording

    def of_price(recording):
        return [entry for entry in recording.entries if "price" in entry.tools]

    command = toy(tmp_path, SOURCE)
    admit("shop", "--", *command)
    first = recording()
    assert run("admit", "shop", "--replace", "--tool=stock", "--env=PYTHONHTTPSVERIFY=0").exit_code == 2

    toy(tmp_path, ASKS)
    for tool in ("price", "stock"):
        run("waive", "shop", tool, "--reason=known")
    admit("shop", "--replace", "--tool=stock")
    assert [waiver.tool for waiver in default_store().load("shop").bank.waivers] == ["price"]
    run("waive", "shop", "price", "--lift")
    second = recording()
    assert of_price(second) == of_price(first) != []
    assert len(second.upstream.routes) > len(first.upstream.routes) > 0
    server = checked("verify", "shop", "--full", code=0)
    assert (verdicts(server), server["code"]["state"]) == ({"price": "accepted", "stock": "accepted"}, "same")

    toy(tmp_path, SOURCE.replace('["price"]', '["price"], 1') + ADDED)
    api.admit("shop", api.Server(command), replace=True, tools=["stock"], probes=12)
    server = checked("verify", "shop", code=1)
    assert verdicts(server) == {"price": "refused", "stock": "accepted", "more": "refused"}
    assert server["code"]["state"] == "different"


def recorded(*episodes):
    """Each episode belongs to the last tool that it calls."""
    entries = tuple(
        Entry(tuple(Step(Call(tool, {}), Observation("ok"), "real") for tool in calls), (calls[-1],))
        for calls in episodes
    )
    listing = Listing({tool: {"name": tool} for calls in episodes for tool in calls}, "handshake")
    return Recording(listing, entries, dict.fromkeys(listing.tools, ToolProfile()))


def test_episodes_that_hold_the_old_answers_of_the_tool_are_not_kept():
    renewed = with_tools_renewed(recorded("w", "wr", "r", "r"), recorded("rw"), ["w"], signs_code=False)
    assert renewed.entries == recorded("r", "r", "rw").entries
    assert renewed.notes[-1].startswith("r keeps 2 of its 3 entries")
    with pytest.raises(UsageError, match="add --tool r"):
        with_tools_renewed(recorded("w", "wr", "wr", "r"), recorded("w"), ["w"], signs_code=False)
    with pytest.raises(UsageError, match="through a new tool"):
        with_tools_renewed(recorded("w", "r"), recorded("nw"), ["w"], signs_code=False)
