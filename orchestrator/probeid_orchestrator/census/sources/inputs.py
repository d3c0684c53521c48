"""Fills in an entry's arguments, variables and headers where no user can be asked."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from typing import NoReturn, TypeAlias

from msgspec.structs import replace

from probeid import limits
from probeid.errors import CredentialsError, UsageError
from probeid.secrets.credentials import names_credential
from probeid_orchestrator.census import made_up
from probeid_orchestrator.census.entries import NotRun
from probeid_orchestrator.census.sources.server_json import Input

_VARIABLE = re.compile(r"\{([^{}]+)\}")
_BLANK = re.compile(r"<[\w -]+>|(?i:your[_-][\w-]+)")  # Left for the user to fill in.
_SWITCH_NAME = re.compile(
    r"--?((no|enable|disable|skip|use)-[\w-]+|stdio|mcp|y|yes|quiet|headless|read-?only)"
)
_SWITCH_DESCRIPTION = re.compile(r"(?i)(enable|disable|run|start|skip|use|force)s? ")

Lacking: TypeAlias = Callable[[Input], str]  # What is done for a required input that has no value.


class UnusableError(Exception):
    """A package or a remote of an entry cannot be launched."""

    def __init__(self, reason: str, cause: str | None = None) -> None:
        self.not_run = NotRun(reason, cause)


def malformed(reason: str) -> UnusableError:
    return UnusableError(f"the entry is malformed: {reason}", UsageError.cause)


class _SizeLimit:
    """Templates multiply their size, so text is counted while it is made."""

    def __init__(self) -> None:
        self._left = limits.REGISTRY_ENTRY_BYTES

    def take(self, text: str | None) -> None:
        self._left -= len(text or "")
        if self._left < 0:
            raise malformed("its launch is too long")


def words(arguments: Iterable[Input]) -> list[str]:
    """A package's arguments."""
    result: list[str] = []
    size_limit = _SizeLimit()
    for argument in arguments:
        is_named = bool(argument.name) and argument.type != "positional"
        value = "" if is_named and _is_switch(argument) else value_of(argument, made_up_value)
        size_limit.take(value)
        if value is not None:
            result += filter(None, (argument.name, value)) if is_named else [value]
    return result


def pairs(inputs: Iterable[Input], lacking: Lacking) -> dict[str, str]:
    result, size_limit = {}, _SizeLimit()
    for one in inputs:
        if one.name and (value := value_of(one, lacking)) is not None:
            size_limit.take(value)
            result[one.name] = value
    return result


def value_of(one: Input, lacking: Lacking) -> str | None:
    """None leaves it out. A path on the user's machine becomes the fixture."""
    if one.value is not None and not _BLANK.fullmatch(one.value):
        is_wanted = one.is_required or any(inner.is_required for inner in one.variables.values())
        try:
            return filled(one.value, one.variables, lacking if is_wanted else refuse)
        except UnusableError as error:
            if is_wanted or error.not_run.cause == UsageError.cause:
                raise
            return None
    is_path = one.format == "filepath" or made_up.names_path(_label(one))
    is_users_path = is_path and one.is_required and (one.default or "").startswith(("/", "~"))
    if one.default and not is_users_path and not _BLANK.fullmatch(one.default):
        return one.default
    if not one.is_required and one.value is None:
        return None
    if one.choices and not _is_credential(one):
        return first if isinstance(first := one.choices[0], str) else json.dumps(first)
    return made_up.path_for(_label(one)) if is_path and not _is_credential(one) else lacking(one)


def made_up_value(one: Input) -> str:
    """For a package. It runs offline, so the value reaches no service."""
    if one.format == "boolean":
        return "false"
    said = f"e.g. {one.placeholder}\n{one.description}" if one.placeholder else one.description
    return made_up.value_for(_label(one), said, is_secret=one.is_secret, is_number=one.format == "number")


def refuse(one: Input) -> NoReturn:
    """For a remote server, which would turn a made-up value away."""
    if _is_credential(one):
        raise UnusableError(f"needs a value for {_label(one)}", CredentialsError.cause)
    raise UnusableError(f"needs a value for {_label(one)}, and gives no default")


def filled(template: str, variables: Mapping[str, Input], lacking: Lacking) -> str:
    """Braces that name no variable stay, as the format asks."""
    size_limit = _SizeLimit()

    def fill(match: re.Match[str]) -> str:
        if (variable := variables.get(match[1])) is None:
            return match[0]
        value = value_of(replace(variable, name=match[1], is_required=True, variables={}), lacking) or ""
        size_limit.take(value)
        return value

    return _VARIABLE.sub(fill, template)


def is_made_up(one: Input) -> bool:
    """As a whole: the text around a template's variables is the entry's own."""
    if one.value and not (_BLANK.fullmatch(one.value) or _VARIABLE.fullmatch(one.value)):
        return False
    try:
        value_of(one, refuse)
    except UnusableError:
        return True
    return False


def _is_credential(one: Input) -> bool:
    return one.is_secret or names_credential(_label(one))


def _label(one: Input) -> str:
    return one.name or one.value_hint or "an argument"


def _is_switch(argument: Input) -> bool:
    """The format cannot say that a flag takes no value, so a required one takes one unless it sounds so."""
    hints = (argument.value, argument.default, argument.value_hint, argument.placeholder, argument.choices)
    if any(hints) or _is_credential(argument) or made_up.names_path(argument.name):
        return False
    if not argument.is_required:
        return argument.format in ("", "boolean") and not argument.description
    sounds_so = _SWITCH_NAME.fullmatch(argument.name) or _SWITCH_DESCRIPTION.match(argument.description)
    return argument.format == "boolean" or (not argument.format and bool(sounds_so))
