"""Drives a trial against a function that stands for a server, with no process."""

from dataclasses import dataclass

from probeid.bank.model import Entry, Recording, Step, ToolProfile
from probeid.model.calls import Call, Observation
from probeid.model.listing import Listing
from probeid.stats.gates.settings import GateSettings
from probeid.verification.plan import secret_order
from probeid.verification.trial import Scope, Trial
from probeid.verification.verdict import tool_reports

QUIET = Observation("ok")


@dataclass
class Asked:
    tool: str
    number: int
    calls_before: int
    second_start: bool


def step(tool, number):
    return Step(Call(tool, {"n": number}), Observation("ok", number), "real")


def recording_of(entries, replays=512, mismatches=0):
    tools = dict.fromkeys(each.call.tool for entry in entries for each in entry.steps)
    listing = Listing({tool: {"name": tool} for tool in tools}, "handshake")
    return Recording(listing, tuple(entries), dict.fromkeys(tools, ToolProfile(replays, mismatches)))


def bank(size, tools=("tool",), **noise):
    return recording_of([Entry((step(tool, n),), (tool,)) for tool in tools for n in range(size)], **noise)


def trial_of(recording, seed=0, depth=0, **gate):
    return Trial(recording, secret_order(len(recording.entries), seed), Scope(GateSettings(**gate), depth))


def run(trial, is_wrong, deliver=None, connections=1):
    """`deliver` reorders or repeats a round's answers. Without it, decided work is dropped as it would be.

    `is_wrong` may return "error", or "crash", after which the count of calls starts anew.
    """
    recording = trial.recording
    while plans := trial.next_plans(connections):
        for plan in plans:
            trial.listed("start", recording.listing, QUIET)
            answers = _answers(trial, plan, is_wrong, drops=deliver is None)
            for answer in answers if deliver is None else deliver(list(answers)):
                trial.answered(plan, *answer)
            trial.finished(plan)
    return {tool.name: tool for tool in tool_reports(trial)}


def _answers(trial, plan, is_wrong, drops):
    calls = 0
    for position, index in enumerate(plan.entries):
        entry = trial.recording.entries[index]
        calls = 0 if position == plan.second_start else calls
        unwanted = trial.unwanted() if drops else frozenset()
        if unwanted is None:
            return
        if plan.droppable and unwanted.issuperset(entry.tools) and calls >= plan.min_calls:
            continue
        observed = []
        for each in entry.steps:
            number = each.call.arguments["n"]
            asked = Asked(each.call.tool, number, calls + len(observed), plan.on_second_start(position))
            wrong = is_wrong(asked)
            if wrong == "crash":
                observed.append(Observation("crash"))
                break
            observed.append(Observation("error" if wrong == "error" else "ok", -1 if wrong else number))
        yield position, observed, calls
        calls = 0 if wrong == "crash" else calls + len(observed)
