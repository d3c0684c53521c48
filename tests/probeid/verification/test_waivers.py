"""A waiver settles its own tool, and nothing else."""

from datetime import date

import pytest
from msgspec.structs import replace

from probeid.model.comparison import Comparison
from probeid.model.launch import Launch
from probeid.model.report import Evidence, ServerReport, Waiver
from probeid.updates.combined import combined
from probeid.verification.verdict import server_verdict
from tests.support.reports import tool

WAIVER = Waiver("a", "known", date.max)
STATES = {
    "accepted": {"verdict": "accepted"},
    "weak": {"verdict": "accepted", "weak": True},
    "requests only": {"verdict": "accepted", "covers": "requests only"},
    "inconclusive": {"verdict": "inconclusive"},
    "weak and inconclusive": {"verdict": "inconclusive", "weak": True},
    "refused": {"verdict": "refused"},
    "skipped": {"verdict": "skipped"},
}


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("state", sorted(STATES.keys() - {"skipped"}))
def test_a_waiver_settles_the_only_tool_but_no_finding_on_the_server(state, strict):
    tools = [tool("a", **STATES[state], waiver=WAIVER)]
    assert server_verdict(tools, [], strict=strict) == ("accepted", "0 of 1 tool accepted, 1 waived")
    finding = Evidence(kind="instructions", summary="changed", differences=())
    assert server_verdict(tools, [finding], strict=strict)[0] == "refused"


@pytest.mark.parametrize(
    ("other", "verdict", "if_strict"),
    [
        ("accepted", "accepted", "accepted"),
        ("requests only", "accepted", "inconclusive"),
        ("weak", "inconclusive", "inconclusive"),
        ("skipped", "inconclusive", "inconclusive"),
        ("inconclusive", "inconclusive", "inconclusive"),
        ("refused", "refused", "refused"),
    ],
)
def test_a_weak_tools_waiver_settles_no_other_tool(other, verdict, if_strict):
    tools = [tool("a", **STATES["weak"], waiver=WAIVER), tool("b", **STATES[other])]
    assert [server_verdict(tools, [], strict=strict)[0] for strict in (False, True)] == [verdict, if_strict]


def test_waivers_accept_no_server_that_was_never_probed():
    assert server_verdict([tool("a", "skipped", waiver=WAIVER)], [], strict=False)[0] == "inconclusive"


@pytest.mark.parametrize(
    ("unsettled", "doubts", "verdict"),
    [
        ("a", {}, "accepted"),
        ("b", {}, "inconclusive"),
        ("a", {"changes": 1}, "inconclusive"),
        ("a", {"unsettled": "the server differed once at its start"}, "inconclusive"),
    ],
)
def test_in_a_comparison_too(unsettled, doubts, verdict):
    verified = ServerReport(
        name="s", verdict="accepted", tools=(tool("a", "accepted"), tool("b", "accepted"))
    )
    compared = replace(
        verified,
        verdict="inconclusive",
        tools=(tool(unsettled, "inconclusive"),),
        comparison=Comparison(old=Launch(("s",)), inputs=9, **doubts),
    )
    assert combined(verified, compared, [WAIVER]).verdict == verdict
