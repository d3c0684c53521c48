"""Adds to a registry package's launch what its server asks for, now and in later sweeps."""

import re
from collections.abc import Mapping

from msgspec.structs import replace

from probeid.bank.model import Recording
from probeid.errors import StartError
from probeid.launchers.bundles import parse_bundle
from probeid.model.launch import Launch
from probeid.model.values import leaves
from probeid.secrets.dummies import names_account
from probeid_orchestrator.census import made_up
from probeid_orchestrator.launch.no_account import DEMAND, VARIABLE

_MOST_DEMANDED = 8  # In one message. More is a page of usage.
_COMPLAINT_CHARACTERS = 1000  # A longer answer is content.
_ADDRESS = re.compile(r"_(URL|URI|HOST|ENDPOINT)$")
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


def as_recorded(listed: Launch, recorded: Launch) -> Launch:
    """An entry's launch today, with what was made up for its bank. What the entry itself sets stands."""
    if not listed.untrusted or not listed.command:
        return listed
    kept = (name for name in recorded.made_up if name in listed.made_up or name not in listed.env)
    launch = with_variables(listed, {name: recorded.env[name] for name in kept})
    same = {
        name: old
        for name, old in recorded.env.items()
        if name in launch.env and made_up.is_made_anew(launch.env[name], old)
    }
    launch = replace(launch, env={**launch.env, **same})
    added = recorded.added_arguments
    launch = _with_flags(launch, dict(zip(added[::2], added[1::2], strict=True)))
    if len(launch.command) != len(recorded.command):
        return launch
    words = zip(launch.command, recorded.command, strict=True)
    return replace(
        launch, command=tuple(old if made_up.is_made_anew(new, old) else new for new, old in words)
    )


def amended_launch(launch: Launch, failure: StartError, optional: Mapping[str, str]) -> Launch:
    """With what the server said it lacks, or else with better values where it objected to made-up ones."""
    complaints = _complaints(f"{failure}\n{failure.detail}", [*launch.env, *optional])
    flags = (_FLAG.findall("".join(found)) for found in _REQUIRED_FLAGS.findall(failure.detail))
    values = {flag: made_up.value_for(flag) for found in flags for flag in found[:_MOST_DEMANDED]}
    amended = _with_flags(with_variables(launch, _lacking(launch, complaints, optional)), values)
    if amended != launch:
        return amended
    better = {
        name: made_up.value_for(name, complaints[name]) for name in launch.made_up if name in complaints
    }
    return with_variables(
        launch, {name: new for name, new in better.items() if new != made_up.value_for(name)}
    )


def launch_for_tools(launch: Launch, recording: Recording, optional: Mapping[str, str]) -> Launch:
    """With the accounts and addresses that tools ask for, if most are weak. Answers name other things too."""
    if 2 * strong_tools(recording) > len(recording.profiles):
        return launch
    outputs = (step.expected.output for entry in recording.entries for step in entry.steps)
    texts = dict.fromkeys(
        leaf for output in outputs for _, leaf in leaves(output, ()) if isinstance(leaf, str)
    )
    said = "\n".join(text for text in texts if len(text) <= _COMPLAINT_CHARACTERS)
    lacking = _lacking(launch, _complaints(said, [*launch.env, *optional]), optional)
    wanted = (name for name in lacking if name in optional or names_account(name) or _ADDRESS.search(name))
    return with_variables(launch, {name: lacking[name] for name in wanted})


def strong_tools(recording: Recording) -> int:
    return sum(not (profile.weak or profile.skipped) for profile in recording.profiles.values())


def _lacking(launch: Launch, complaints: Mapping[str, str], optional: Mapping[str, str]) -> dict[str, str]:
    names = [name for name, said in complaints.items() if name not in launch.env and DEMAND.search(said)]
    return {
        name: optional.get(name) or made_up.value_for(name, complaints[name])
        for name in names[:_MOST_DEMANDED]
    }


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


def with_variables(launch: Launch, values: Mapping[str, str]) -> Launch:
    made = tuple(dict.fromkeys((*launch.made_up, *values)))
    return replace(launch, env={**launch.env, **values}, made_up=made)


def _with_flags(launch: Launch, values: Mapping[str, str]) -> Launch:
    """Leaves out those that it has. A bundle takes none."""
    if parse_bundle(launch.command):
        return launch
    given = {word.partition("=")[0] for word in launch.command}
    words = tuple(word for pair in values.items() if pair[0] not in given for word in pair)
    return replace(launch, command=launch.command + words, added_arguments=launch.added_arguments + words)
