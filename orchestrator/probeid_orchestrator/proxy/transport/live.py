"""How the live server is started: as the user configured it, and from the install that is verified."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from msgspec.structs import replace

from probeid.errors import UsageError
from probeid.launchers import ContainerRequest, NpmRequest, PythonRequest, parse
from probeid.model.launch import Target
from probeid.secrets.placeholders import DUMMY, reveal
from probeid_orchestrator.engine.check import Subject
from probeid_workers.install import prepare


@dataclass(frozen=True)
class LiveCommand:
    words: tuple[str, ...] = field(repr=False)
    env: dict[str, str] = field(repr=False)
    packages: dict[str, str] = field(default_factory=dict)  # If it runs from an install of ours.


def as_typed(words: Sequence[str], env: Mapping[str, str]) -> LiveCommand:
    return LiveCommand(tuple(words), {**os.environ, **env})


def as_stored(subject: Subject) -> LiveCommand:
    """For a proxy that is given no command. A credential that admission had a dummy for is the user's own."""
    launch = reveal(subject.launch, subject.secrets)
    if isinstance(parse(launch.command), ContainerRequest):
        raise UsageError(f"A bank keeps no container options: give {subject.name}'s whole command after --.")
    own = {name: value for name, value in launch.env.items() if DUMMY not in value or name not in os.environ}
    return as_typed(launch.command, own)


def from_verified_install(live: LiveCommand, target: Target) -> LiveCommand:
    """Left to themselves, `npx` and `uvx` might resolve to another release than the sandbox gets."""
    launch = target.launch
    verified = parse(launch.command)
    if not isinstance(verified, NpmRequest | PythonRequest):
        return live
    typed = next(filter(None, (parse(live.words[at:]) for at in range(len(live.words)))), None)
    prepared = prepare(replace(target, launch=replace(launch, data_paths={})))
    ((place, folder),) = prepared.binds.items() or [("", "")]
    program = prepared.command[: len(prepared.command) - len(verified.arguments)]
    added = {name: value for name, value in prepared.env.items() if name not in launch.env}
    programs = prepared.env["PATH"].partition(os.pathsep)[0].replace(place, folder, 1)
    return LiveCommand(
        (*(word.replace(place, folder, 1) for word in program), *(typed or verified).arguments),
        _assignments(live) | added | {"PATH": os.pathsep.join((programs, live.env.get("PATH", os.defpath)))},
        prepared.packages,
    )


def _assignments(live: LiveCommand) -> dict[str, str]:
    """The environment, with what a leading `env NAME=value` would have set."""
    words = live.words[1:] if live.words[0].rpartition("/")[2] == "env" else ()
    pairs = (word.partition("=") for word in takewhile(lambda word: "=" in word, words))
    return live.env | {name: value for name, _, value in pairs}
