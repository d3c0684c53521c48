"""Records a registry's package again with the settings it asks for, and keeps to the launch that worked."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from dataclasses import replace as replace_field

from msgspec.structs import replace

from probeid import limits
from probeid.errors import StartError
from probeid.launchers.bundles import parse_bundle
from probeid.model.launch import Launch
from probeid.secrets.dummies import is_dummy, names_account
from probeid_orchestrator.census import made_up
from probeid_orchestrator.census.entries import CensusEntry
from probeid_orchestrator.engine.executors.interface import Executor, RecordingRequest, RecordingResult
from probeid_orchestrator.launch.no_account import DEMAND, VARIABLE

_MOST_DEMANDED = 8  # In one message. More is a page of usage.
_LISTED = re.compile(r"\s*([-*•] |\d\. |(export )?[A-Z][A-Z0-9_]+\b)")  # An item of a list under a demand.
_STACK_FRAME = re.compile(r"\s*(at |File \"|code: |https://errors|For further information)")
_ERROR_CODE = re.compile(r"ERR_\w+|\w+_(ERROR|FOUND)")
# Validation libraries name a field on one line, and say what is wrong with it on another.
_PYDANTIC = re.compile(r"(?m)^(\w+)\n +(?=\S.*\[type=)")
_ZOD = re.compile(r'"path": \[\s*"(\w+)"\s*\],\s*"message": ')
_REQUIRED_FLAGS = re.compile(
    r"(?i)(?:arguments are required:|(?:missing|required) (?:required )?(?:option|argument|flag)s?:?) (.*)"
    r"|(?<![\w-])(--[\w-]+)\W{0,3}(?:\w+ )?is required"
)
_FLAG = re.compile(r"(?<![\w-])--[a-z][\w-]*", re.ASCII)


@dataclass
class _Attempts:
    """The launches that one entry has failed with."""

    entry: CensusEntry
    failed: list[Launch] = field(default_factory=list)
    furthest: StartError | None = None  # With what it asked for. That says more than a bare launch's failure.

    def first(self) -> Launch:
        """Many entries call a credential optional without which their tools only complain."""
        return _with_variables(
            self.entry.launch, {name: self.entry.optional[name] for name in self.entry.credentials}
        )

    def after(self, launch: Launch, failure: StartError) -> Launch | None:
        self.failed.append(launch)
        if launch not in (self.first(), self.entry.launch):
            self.furthest = failure
        if len(self.failed) > limits.SETTING_RETRIES:
            return None
        if (amended := amended_launch(launch, failure, self.entry.optional)) not in self.failed:
            return amended
        return self.entry.launch if self.entry.launch not in self.failed else None


def record_with_retries(
    executor: Executor, requests: Iterable[RecordingRequest], entries: Mapping[str, CensusEntry]
) -> Iterator[RecordingResult]:
    """As `Executor.record_many`, but each result comes with the request that was tried last.

    `entries` must hold an entry, by name, from when its request is taken until its result is given.
    """
    attempts: dict[str, _Attempts] = {}
    again: deque[RecordingRequest] = deque()
    waiting = iter(requests)

    def due() -> Iterator[RecordingRequest]:
        yield from _emptied(again)
        for request in waiting:
            if request.target.launch.untrusted and request.target.isolated:
                attempts[request.target.name] = _Attempts(entries[request.target.name])
                request = _with_launch(request, attempts[request.target.name].first())
            yield request
            yield from _emptied(again)

    while True:
        for request, result in executor.record_many(due()):
            tried = attempts.pop(request.target.name, None)
            if tried is None or not isinstance(result, StartError):
                yield request, result
            elif launch := tried.after(request.target.launch, result):
                attempts[request.target.name] = tried
                again.append(_with_launch(request, launch))
            else:
                yield request, tried.furthest or result
        if not again:
            return


def as_recorded(listed: Launch, recorded: Launch) -> Launch:
    """An entry's launch today, with what was made up for its bank. What the entry itself sets stands."""
    if not listed.untrusted or not listed.command:
        return listed
    kept = (name for name in recorded.made_up if name in listed.made_up or name not in listed.env)
    launch = _with_variables(listed, {name: recorded.env[name] for name in kept})
    added = recorded.added_arguments
    launch = _with_flags(launch, dict(zip(added[::2], added[1::2], strict=True)))
    if len(launch.command) != len(recorded.command):
        return launch
    words = zip(launch.command, recorded.command, strict=True)  # A made-up private key is new each time.
    return replace(
        launch, command=tuple(old if is_dummy(new) and is_dummy(old) else new for new, old in words)
    )


def amended_launch(launch: Launch, failure: StartError, optional: Mapping[str, str]) -> Launch:
    """With what the server said it lacks, or else with better values where it objected to made-up ones."""
    complaints = _complaints(f"{failure}\n{failure.detail}", [*launch.env, *optional])
    lacking = {
        name: optional.get(name) or made_up.value_for(name, said)
        for name, said in complaints.items()
        if name not in launch.env and DEMAND.search(said)
    }
    flags = (_FLAG.findall("".join(found)) for found in _REQUIRED_FLAGS.findall(failure.detail))
    values = {flag: made_up.value_for(flag) for found in flags for flag in found[:_MOST_DEMANDED]}
    amended = _with_flags(_with_variables(launch, dict(list(lacking.items())[:_MOST_DEMANDED])), values)
    if amended != launch:
        return amended
    better = {
        name: made_up.value_for(name, complaints[name]) for name in launch.made_up if name in complaints
    }
    return _with_variables(
        launch, {name: new for name, new in better.items() if new != made_up.value_for(name)}
    )


def _complaints(text: str, declared: list[str]) -> dict[str, str]:
    """What is said of each variable that is named, in the order of the text."""

    def variable(found: re.Match[str]) -> str:
        name = found[1].upper()  # A settings class may put a prefix before its fields' names.
        return next((one for one in declared if f"_{one.upper()}".endswith(f"_{name}")), name) + ": "

    said: dict[str, str] = {}
    heading = ""
    for line in _ZOD.sub(variable, _PYDANTIC.sub(variable, text)).splitlines():
        if _STACK_FRAME.match(line) or not line.strip():
            continue
        heading = heading if _LISTED.match(line) else line if line.rstrip().endswith(":") else ""
        for name in VARIABLE.findall(line):
            is_variable = name in declared or ("_" in name and not _ERROR_CODE.fullmatch(name))
            if (is_variable or names_account(name)) and made_up.may_set(name):
                said[name] = f"{said.get(name, heading)}\n{line}"
    return said


def _with_variables(launch: Launch, values: Mapping[str, str]) -> Launch:
    made = tuple(dict.fromkeys((*launch.made_up, *values)))
    return replace(launch, env={**launch.env, **values}, made_up=made)


def _with_flags(launch: Launch, values: Mapping[str, str]) -> Launch:
    """Leaves out those that it has. A bundle takes none."""
    if parse_bundle(launch.command):
        return launch
    given = {word.partition("=")[0] for word in launch.command}
    words = tuple(word for pair in values.items() if pair[0] not in given for word in pair)
    return replace(launch, command=launch.command + words, added_arguments=launch.added_arguments + words)


def _with_launch(request: RecordingRequest, launch: Launch) -> RecordingRequest:
    return replace_field(request, target=replace(request.target, launch=launch))


def _emptied(queue: deque[RecordingRequest]) -> Iterator[RecordingRequest]:
    while queue:
        yield queue.popleft()
