"""Fills in an entry's arguments, variables and headers where no user can be asked."""

import re
from collections.abc import Iterable, Mapping

from probeid.credentials import names_credential
from probeid.errors import CredentialsError
from probeid_orchestrator.census.entries import Obstacle
from probeid_orchestrator.census.server_json import Input
from probeid_sandbox.interface import DATA

_VARIABLE = re.compile(r"\{([^{}]+)\}")
_SAYS_FOLDER = re.compile(r"(path|dir|director(y|ie)|folder|root)s?$", re.IGNORECASE)


class UnusableError(Exception):
    def __init__(self, reason: str, cause: str | None = None) -> None:
        self.obstacle = Obstacle(reason, cause)


def words(arguments: Iterable[Input]) -> list[str]:
    result = []
    for argument in arguments:
        if not argument.name or argument.type == "positional":
            value = value_of(argument)
            result += [] if value is None else [value]
        elif _is_switch(argument):
            result.append(argument.name)
        elif (value := value_of(argument)) is not None:
            result += [argument.name, value] if value else [argument.name]
    return result


def pairs(inputs: Iterable[Input]) -> dict[str, str]:
    values = ((one.name, value_of(one)) for one in inputs if one.name)
    return {name: value for name, value in values if value is not None}


def value_of(one: Input) -> str | None:
    """None leaves it out. A path on the user's machine becomes the fixture."""
    label = one.name or one.value_hint or "an argument"
    if one.value is not None:
        try:
            return filled(one.value, one.variables)
        except UnusableError:
            if one.is_required or any(inner.is_required for inner in one.variables.values()):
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
        return str(one.choices[0])
    if is_path:
        return DATA
    raise UnusableError(f"needs a value for {label}, and gives no default")


def filled(template: str, variables: Mapping[str, Input]) -> str:
    """Braces that name no variable stay, as the format asks."""

    def fill(match: re.Match[str]) -> str:
        if (variable := variables.get(match[1])) is None:
            return match[0]
        needed = Input(
            name=match[1],
            value=variable.value,
            default=variable.default,
            format=variable.format,
            choices=variable.choices,
            is_required=True,
            is_secret=variable.is_secret,
        )
        return value_of(needed) or ""

    return _VARIABLE.sub(fill, template)


def _is_switch(argument: Input) -> bool:
    """The format cannot say that a flag takes no value. A wanted one that hints at none is a switch."""
    hints = (argument.value, argument.default, argument.value_hint, argument.choices, argument.is_secret)
    takes_value = any(hints) or argument.format not in ("", "boolean")
    says_value = names_credential(argument.name) or _SAYS_FOLDER.search(argument.name)
    return not takes_value and not says_value and (argument.is_required or not argument.description)
