"""Finds the tools whose answers follow from their arguments alone, which the proxy may probe live.

The trusted server is asked, and never a candidate, which could escape those probes by seeming to vary.
"""

import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from random import Random

from msgspec.structs import replace

from probeid import limits
from probeid.bank import fixture
from probeid.bank.model import Entry, Step, ToolProfile
from probeid.bank.portable import portable_steps
from probeid.compare.answers import differs
from probeid.errors import CouldNotRunError
from probeid.model.launch import Target
from probeid.model.values import stable_json
from probeid.secrets.dummies import with_other_dummies
from probeid_workers.hosts.interface import Controls
from probeid_workers.protocol.inputs import Inputs
from probeid_workers.server import ObservedServer

_OTHER_SETTINGS = {
    "HOME": "/tmp",
    "LANG": "de_DE.UTF-8",
    "LC_ALL": "de_DE.UTF-8",
    "LOGNAME": "someone",
    "PYTHONHASHSEED": "1",
    "TZ": "Pacific/Chatham",
    "USER": "someone",
}
_OTHER_INPUTS = Inputs(is_offered=True, roots=["/tmp"], shows_roots=True)
_REMOTE_CALLS = 12  # Only the client differs there, and each call counts against a rate limit.


def portable_tools(
    target: Target,
    secrets: Mapping[str, str],
    entries: Collection[Entry],
    profiles: Mapping[str, ToolProfile],
    random: Random,
    seconds: float,
) -> set[str]:
    """Those that answer alike with no files, as another user, and without asking a client that has input."""
    likely = [tool for tool, profile in profiles.items() if _is_likely(tool, profile, entries)]
    if not likely:
        return set()
    portable, nothing = set(), fixture.pack({})
    own = {name: with_other_dummies(value) for name, value in target.launch.env.items()}
    calls = _REMOTE_CALLS if target.launch.url else limits.PORTABILITY_CALLS
    if not target.launch.url:
        target = replace(
            target,
            launch=replace(target.launch, env=_OTHER_SETTINGS | own),
            watch=replace(target.watch, programs=False, decoy_variables=()),
        )
    with (
        suppress(CouldNotRunError),
        ObservedServer(target, nothing, secrets, Controls(inputs=_OTHER_INPUTS)) as server,
    ):
        server.start()
        deadline = time.monotonic() + seconds
        for tool in sorted(likely, key=lambda tool: profiles[tool].seconds):
            if time.monotonic() > deadline:
                break
            if _answers_alike(server, _sample(tool, entries, calls, random), profiles[tool].timeout):
                portable.add(tool)
    return portable


def _is_likely(tool: str, profile: ToolProfile, entries: Collection[Entry]) -> bool:
    if profile.weak or profile.mismatches:
        return False
    seen = (step.expected for entry in entries for step in entry.steps if step.call.tool == tool)
    if any(one.has_side_effects for one in seen):
        return False
    # One answer to everything is what a tool gives when the data that it reads is not there.
    return len({stable_json(step.expected.output) for step in portable_steps(tool, entries)}) > 1


def _sample(tool: str, entries: Collection[Entry], calls: int, random: Random) -> list[Step]:
    """With steps from within episodes: asked alone, they show a tool that reads what was written."""
    first = [entry.steps[0] for entry in entries if entry.steps[0].call.tool == tool]
    later = [step for entry in entries for step in entry.steps[1:] if step.call.tool == tool]
    real = ([step for step in steps if step.label == "real"] for steps in (first, later))
    chosen = [step for steps in real for step in random.sample(steps, min(len(steps), calls))]
    return random.sample(chosen, len(chosen))


def _answers_alike(server: ObservedServer, steps: list[Step], timeout: float) -> bool:
    deadline = time.monotonic() + limits.PORTABILITY_SECONDS
    for step in steps:
        seen = server.call(step.call.tool, step.call.arguments, timeout or limits.CALL_SECONDS)
        if differs(step.expected, step.masks, seen) or time.monotonic() > deadline:
            return False
    return True
