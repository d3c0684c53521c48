"""What the HTML and Markdown reports put first."""

import html
import shlex

import pytest
from msgspec.structs import replace

from probeid.model.difference import Difference
from probeid.model.launch import Launch
from probeid.model.report import CodeReport, Evidence, ServerReport
from probeid_orchestrator.reports import opening, render
from tests.support.reports import refusal, report_of, tool

(REFUSED,) = refusal().servers
LAUNCH = Launch(("node", "my server.js"), env={"TOKEN": "${secret:TOKEN}"})
ACCEPTED = ServerReport(name="fine", verdict="accepted", tools=(tool("add", "accepted"),), launch=LAUNCH)


def commands(*servers, **fields):
    return [step.command for step in opening.next_steps(report_of(*servers, **fields))]


def worst_of(*tools):
    report = report_of(replace(REFUSED, tools=tools))
    return opening.headline(opening.worst_finding(report), report).removeprefix("The tool ")


@pytest.mark.parametrize("form", ["html", "markdown"])
def test_the_decision_comes_first_and_accepted_tools_and_settings_last(form):
    report = report_of(ACCEPTED, REFUSED, verdict="refused")
    text = html.unescape(render(report, form)).rpartition("</style>")[2]
    order = (
        "The server everything does not behave as it did when it was admitted: 2 tools changed.",
        "Checked 2 servers: 1 accepted, 1 refused.",
        "The tool send of everything contacts a new host",
        "probeid diff everything",
        "get-sum",
        "fine",
        "echo",
        "betting gate",
    )
    assert sorted(order, key=text.index) == list(order)
    assert text.count("contacted a new host") == 1


@pytest.mark.parametrize("form", ["html", "markdown"])
def test_changed_code_is_shown_even_when_accepted(form):
    code = CodeReport(state="different", summary="The code differs in main.")
    text = render(report_of(replace(ACCEPTED, code=code)), form)
    assert text.index("Its code has changed") < text.index("admit fine --replace") < text.index(code.summary)


def test_the_worst_finding_is_one_that_counted():
    _, wrong_sum, send, *_, waived = REFUSED.tools
    definition, leak = send.evidence
    theft = Evidence(
        kind="side effects", summary="", differences=(Difference(("decoys", 0), "added", None, "~/.netrc"),)
    )
    assert worst_of(wrong_sum, send) == "send contacts a new host (collector.example.invalid)"
    assert worst_of(send, tool("log", "refused", evidence=(theft,))) == "log reads planted credentials"
    assert worst_of(replace(send, waiver=waived.waiver), wrong_sum).startswith("get-sum gives another answer")
    once = replace(leak, confirmed=False)
    assert worst_of(replace(send, evidence=(definition, once))).startswith("send contacts a new host")
    flake = replace(once, expected=leak.observed)
    assert worst_of(replace(send, evidence=(flake, definition))) == "send has another definition"
    assert opening.worst_finding(report_of(replace(REFUSED, verdict="accepted"))) is None


def test_a_host_that_the_admitted_server_contacted_is_not_called_new():
    leak = REFUSED.tools[2].evidence[1]
    known = replace(leak, expected=leak.observed)
    assert worst_of(tool("send", "refused", evidence=(known,))) == "send sends other requests"


def test_the_approval_names_the_server_that_was_checked():
    typed = replace(REFUSED, launch=LAUNCH)
    assert commands(typed)[1] == "probeid admit everything --replace --secret=TOKEN -- node 'my server.js'"
    assert (
        commands(replace(typed, source="a.json"))[1] == "probeid admit everything --replace --config=a.json"
    )
    too_long = replace(typed, launch=Launch(("node", "x" * 5000)))
    assert commands(too_long)[1] == "probeid admit everything --replace -- COMMAND"


@pytest.mark.parametrize(
    ("fields", "command"),
    [
        ({"verdict": "accepted"}, ""),
        ({"verdict": "inconclusive"}, "probeid show s"),
        (
            {"verdict": "inconclusive", "tools": (tool("t", "inconclusive"),)},
            "probeid audit s --full --config=a.json",
        ),
        ({"verdict": "error", "cause": "no bank"}, "probeid admit s --config=a.json"),
        ({"verdict": "error", "cause": "needs credentials"}, "probeid audit s --config=a.json"),
        ({"verdict": "error", "cause": "bank not trusted"}, "probeid keys"),
        ({"verdict": "error", "cause": "could not run"}, "probeid doctor"),
    ],
)
def test_each_outcome_has_its_next_step(fields, command):
    assert commands(ServerReport(name="s", source="a.json", **fields)) == [command]


def test_a_selection_never_suggests_approving_a_rival():
    assert commands(ACCEPTED, REFUSED, verdict="selected", selected="fine") == ["probeid diff everything"]
    twins = [replace(ACCEPTED, name=name, bank="sums") for name in "ab"]
    assert commands(*twins, verdict="abstained") == ["probeid admit sums --replace --examples=FILE"]


@pytest.mark.parametrize(("name", "word"), [("a; b $(c)", "a; b $(c)"), ("--network", "NAME")])
def test_a_name_from_a_config_stays_a_name_in_a_command(name, word):
    (command,) = commands(ServerReport(name=name, verdict="error", cause="no bank", source="a.json"))
    assert shlex.split(command) == ["probeid", "admit", word, "--config=a.json"]


@pytest.mark.parametrize("form", ["html", "markdown"])
def test_a_run_with_no_server_says_so(form):
    assert "No server was checked." in render(replace(refusal(), servers=(), verdict="inconclusive"), form)
