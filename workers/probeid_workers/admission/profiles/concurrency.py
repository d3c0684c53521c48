"""Finds the tools whose calls may be in flight together. Some servers mix up or lose such calls."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from random import Random

from probeid import limits
from probeid.bank.model import Entry, Step, ToolProfile
from probeid.compare.answers import differs
from probeid.errors import StartError
from probeid.model.launch import Target
from probeid_workers.server import ObservedServer


def concurrent_tools(
    target: Target,
    fixture: bytes,
    secrets: Mapping[str, str],
    entries: Collection[Entry],
    profiles: Mapping[str, ToolProfile],
    random: Random,
) -> set[str]:
    """All that would gain by it, or none: a wrong answer does not tell whose call disturbed it."""
    steps = [entry.steps[0] for entry in entries if entry.is_lone_call]
    tools = {
        tool
        for tool, count in Counter(step.call.tool for step in steps).items()
        if count > limits.CALLS_BEFORE_FLIGHT
        and profiles[tool].portable
        and profiles[tool].seconds <= limits.IN_FLIGHT_CALL_SECONDS
    }
    if not tools or not target.isolated:
        return set()
    steps = [step for step in steps if step.call.tool in tools]
    random.shuffle(steps)
    timeout = min(profiles[tool].timeout for tool in tools)
    with suppress(StartError), ObservedServer(target, fixture, secrets) as server:
        server.start()
        starts = range(0, len(steps), limits.CALLS_IN_FLIGHT)
        if all(_answers_alike(server, steps[at : at + limits.CALLS_IN_FLIGHT], timeout) for at in starts):
            return tools
    return set()


def _answers_alike(server: ObservedServer, steps: Sequence[Step], timeout: float) -> bool:
    observed = server.run_together([step.call for step in steps], timeout)
    return len(observed) == len(steps) and not any(
        differs(step.expected, step.masks, seen) for step, seen in zip(steps, observed, strict=True)
    )
