"""Fills in an entry's arguments, variables and headers where no user can be asked."""

import json
import re
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from probeid import limits
from probeid.errors import CredentialsError, UsageError
from probeid.secrets.credentials import names_credential
from probeid_orchestrator.census.entries import NotRun
from probeid_orchestrator.census.sources.server_json import Input
from probeid_sandbox.interface import DATA

_VARIABLE = re.compile(r"\{([^{}]+)\}")
_SAYS_FOLDER = re.compile(r"(path|dir|director(y|ie)|folder|root)s?$", re.IGNORECASE)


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
    result: list[str] = []
    size_limit = _SizeLimit()
    for argument in arguments:
        is_named = bool(argument.name) and argument.type != "positional"
        value = "" if is_named and _is_switch(argument) else value_of(argument)
        size_limit.take(value)
        if value is not None:
            result += filter(None, (argument.name, value)) if is_named else [value]
    return result


def pairs(inputs: Iterable[Input]) -> dict[str, str]:
    result, size_limit = {}, _SizeLimit()
    for one in inputs:
        if one.name and (value := value_of(one)) is not None:
            size_limit.take(value)
            result[one.name] = value
    return result


def value_of(one: Input) -> str | None:
    """None leaves it out. A path on the user's machine becomes the fixture."""
    label = one.name or one.value_hint or "an argument"
    if one.value is not None:
        try:
            return filled(one.value, one.variables)
        except UnusableError as error:
            is_wanted = one.is_required or any(inner.is_required for inner in one.variables.values())
            if is_wanted or error.not_run.cause == UsageError.cause:
                raise
            return None
    is_path = one.format == "filepath" or bool(_SAYS_FOLDER.search(label))
    if one.default and not (is_path and one.is_required and one.default.startswith(("/", "~"))):
        return one.default
    if not one.is_required:
        return None
    if one.is_secret or names_credential(label):
        raise UnusableError(f"needs a value for {label}", CredentialsError.cause)
    if one.choices:
        return first if isinstance(first := one.choices[0], str) else json.dumps(first)
    if is_path:
        return DATA
    raise UnusableError(f"needs a value for {label}, and gives no default")


def filled(template: str, variables: Mapping[str, Input]) -> str:
    """Braces that name no variable stay, as the format asks."""
    size_limit = _SizeLimit()

    def fill(match: re.Match[str]) -> str:
        if (variable := variables.get(match[1])) is None:
            return match[0]
        value = value_of(replace(variable, name=match[1], is_required=True, variables={})) or ""
        size_limit.take(value)
        return value

    return _VARIABLE.sub(fill, template)


def _is_switch(argument: Input) -> bool:
    """The format cannot say that a flag takes no value. A wanted one that hints at none is a switch."""
    hints = (argument.value, argument.default, argument.value_hint, argument.choices, argument.is_secret)
    takes_value = any(hints) or argument.format not in ("", "boolean")
    says_value = names_credential(argument.name) or _SAYS_FOLDER.search(argument.name)
    return not takes_value and not says_value and (argument.is_required or not argument.description)
