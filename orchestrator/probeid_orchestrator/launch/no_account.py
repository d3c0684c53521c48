"""Gives a server with no bank dummies for the credentials that the user does not have."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace as replace_field
from typing import TypeVar

from msgspec.structs import replace

from probeid import limits
from probeid.errors import StartError
from probeid.model.launch import SandboxName, Target
from probeid.secrets.dummies import dummy_for, names_account
from probeid.secrets.placeholders import PLACEHOLDER, placeholder, require_secrets, secret_names
from probeid_orchestrator.engine.check import Subject

T = TypeVar("T")

VARIABLE = re.compile(r"(?<![\w-])[A-Z][A-Z0-9_]{2,63}(?![\w-])")
DEMAND = re.compile(
    r"\b(required?s?|missing|must|needs?|needed|set|unset|provided?|undefined|not (found|defined|configured)"
    r"|keyerror)\b",
    re.IGNORECASE,
)
_MOST_DEMANDED = 8  # In one message. More is a page of usage.


def without_account(
    subject: Subject, sandbox: SandboxName | None, run: Callable[[Subject], T]
) -> tuple[Subject, T, list[str]]:
    """The server as it ran, what came of it, and a note on each dummy that it needed.

    A real host would turn a dummy away, so only an isolated server gets any.
    """
    if not Target(subject.name, subject.launch, "", sandbox).isolated:
        require_secrets(subject.launch, subject.secrets)
        return subject, run(subject), []
    names = unset_credentials(subject)
    notes = [f"{name} is not set, so it got a placeholder." for name in names]
    retries = limits.CREDENTIAL_RETRIES
    while True:
        subject = with_dummies(subject, names)
        try:
            return subject, run(subject), notes
        except StartError as failure:
            names = demanded_credentials(subject, failure)
            if not names or not retries:
                raise
            retries -= 1
            notes += [
                f"The server would not start without {name}, so it got a placeholder." for name in names
            ]


def unset_credentials(subject: Subject) -> list[str]:
    """Those that its launch or its config names."""
    left_out = set(subject.left_out) - subject.launch.env.keys()
    return sorted((secret_names(subject.launch) - subject.secrets.keys()) | left_out)


def demanded_credentials(subject: Subject, failure: StartError) -> list[str]:
    """Those that the server asked for by name as it failed, and that it had not been given."""
    lines = filter(DEMAND.search, f"{failure}\n{failure.detail}".splitlines())
    named = {name for line in lines for name in VARIABLE.findall(PLACEHOLDER.sub("", line))}
    lacking = [name for name in sorted(named) if names_account(name) and not subject.launch.env.get(name)]
    return lacking[:_MOST_DEMANDED]


def with_dummies(subject: Subject, names: Collection[str]) -> Subject:
    """Each of `names` is a secret of the launch that has no value, or else a variable to set."""
    launch = subject.launch
    unset = secret_names(launch) - subject.secrets.keys()
    values = {
        name: dummy_for(*(key for key, value in launch.env.items() if value == placeholder(name)), name)
        for name in names
    }

    def fill(text: str) -> str:
        return PLACEHOLDER.sub(
            lambda found: values[found[1]] if found[1] in unset & values.keys() else found[0], text
        )

    env = {key: fill(value) for key, value in launch.env.items()}
    env |= {name: value for name, value in values.items() if name not in unset}
    return replace_field(subject, launch=replace(launch, command=tuple(map(fill, launch.command)), env=env))
