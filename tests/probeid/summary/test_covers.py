"""Which label a tool gets, and how a request without a reply is told of."""

import pytest

from probeid.bank.model import Entry, Recording, Step, ToolProfile
from probeid.compare.mismatch import first_mismatch
from probeid.model.calls import Call, Observation
from probeid.model.listing import Listing
from probeid.model.upstream import UNMATCHED, Reply, Route, Upstream
from probeid.summary.covers import covers
from probeid.summary.tools import coverage
from probeid.verification.suspects import evidence_of

UPSTREAM = Upstream(
    (Route("GET", "*", "/plain", usual=(0,)), Route("GET", "*", "/traced", usual=(1,), traced=True)),
    (Reply('{"title": "Amber 481516", "id": 234200}'), Reply('{"ok": true}')),
)


def request(path, reply, **parts):
    sent = {"kind": "http", "host": "api.example.invalid", "port": 443, "method": "GET", "path": path}
    return sent | parts | {"reply": reply}


PLAIN, TRACED = request("/plain", 0), request("/traced", 1)


def step(text, *network, status="ok"):
    seen = Observation(status, {"content": [{"type": "text", "text": text}]}, network=list(network))
    return Step(Call("find", {"id": 234200}), seen, "real" if status == "ok" else "error")


@pytest.mark.parametrize(
    ("call", "label"),
    [
        (step("Hello"), "answers"),
        (step("No results"), "answers"),
        (step("Found Amber 481516", PLAIN), "answers"),
        (step("Done", TRACED), "answers"),
        (step("Done", PLAIN), "requests only"),
        (step("Done", TRACED, PLAIN), "requests only"),
        (step("Done", request("/traced", UNMATCHED)), "requests only"),
        (step("Looked up 234200", PLAIN), "requests only"),
        (step("No results", TRACED), "requests only"),
        (step("Amber 481516", PLAIN, status="error"), "requests only"),
        (step("Error: refused", {"kind": "tcp", "host": "db", "port": 1}), "errors only"),
    ],
)
def test_labels(call, label):
    assert covers([call], UPSTREAM) == label


def test_distinct_counts_answers_and_not_the_requests_behind_them():
    entries = tuple(Entry((step("Done", request("/plain", 0, query=n)),), ("find",)) for n in range(3))
    listing = Listing({"find": {"name": "find"}}, "handshake")
    (tool,) = coverage(Recording(listing, entries, {"find": ToolProfile()}, upstream=UPSTREAM))
    assert (tool.real_answers, tool.distinct_answers) == (3, 1)


MOVED = "the request GET api.example.invalid:443/moved matches no admitted reply"


@pytest.mark.parametrize(
    ("observed", "summary"),
    [
        (step("Nothing", request("/moved", UNMATCHED)), MOVED),
        (step("Done", PLAIN, request("/moved", UNMATCHED)), MOVED),
        (step("Done", request("/plain", 1, query="b")), "network[0].query added"),
        (step("Done", request("/plain", 1)), "a request got another of the admitted replies"),
    ],
)
def test_a_summary_leads_with_what_the_server_did(observed, summary):
    mismatch = first_mismatch(0, Entry((step("Done", PLAIN),), ("find",)), [observed.expected])
    assert evidence_of(mismatch, confirmed=True).summary == summary
