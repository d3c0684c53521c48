"""A call to a tool, and everything that was seen of it."""

import re
from collections.abc import Collection, Sequence
from typing import Literal, TypeAlias

from msgspec import Struct

from probeid.model.values import Json, JsonObject, JsonPath, value_at, with_value

# `error` is a result with `isError`, `rejected` a JSON-RPC error. The last three are failures to answer.
Status: TypeAlias = Literal["ok", "error", "rejected", "timeout", "crash", "garbage"]
NO_ANSWER: frozenset[Status] = frozenset({"timeout", "crash", "garbage"})

# What makes an entry independent of those before it, cheapest first.
Reset: TypeAlias = Literal["none", "files", "restart"]

SIDE_EFFECTS = ("files", "network", "decoys", "programs")
CODE = "/(code)"  # In `Observation.files`, the package or project of the server, wherever that lies.

WORD = re.compile(r"[\w/]+(?:[-.][\w/]+)*")


class Binding(Struct, frozen=True, omit_defaults=True):
    """Fills an argument from an earlier answer of the same episode, so that generated ids replay."""

    argument: JsonPath
    step: int
    source: JsonPath  # Into that step's `output`.
    word: int | None = None  # Which match of `WORD` in the text there; None takes the whole value.


class Call(Struct, frozen=True, omit_defaults=True):
    """A tool's name and the arguments to call it with."""

    tool: str
    arguments: JsonObject
    bindings: tuple[Binding, ...] = ()


class Observation(Struct, frozen=True, omit_defaults=True):
    """One call's outcome in canonical form, a field for each channel."""

    status: Status
    output: Json = None
    files: JsonObject = {}  # Path in the sandbox to new content, or to None if the call deleted it.
    network: list[JsonObject] = []  # Each has a `kind` (dns, tcp, udp, tls, http) and a `host`.
    decoys: list[str] = []  # Planted credentials: files that were read, and variables (`$NAME`) given away.
    programs: list[str] = []  # The names of those that were run.

    @property
    def has_side_effects(self) -> bool:
        return bool(self.files or self.network or self.decoys or self.programs)

    def tree(self) -> JsonObject:
        """The channels as one value. The paths of masks and differences start here."""
        return {channel: getattr(self, channel) for channel in self.__struct_fields__}

    def without(self, channels: Collection[str]) -> "Observation":
        return Observation(**{name: value for name, value in self.tree().items() if name not in channels})


def bound_arguments(call: Call, earlier: Sequence[Observation]) -> JsonObject:
    """The arguments to send. Where an answer lacks a bound value, the recorded one stands in."""
    arguments = call.arguments
    for binding in call.bindings:
        try:
            value = value_at(earlier[binding.step].output, binding.source)
            if binding.word is not None:
                value = WORD.findall(value)[binding.word]
                if type(value_at(arguments, binding.argument)) is int:
                    value = int(value)
        except (LookupError, TypeError, ValueError):
            continue
        arguments = with_value(arguments, binding.argument, value)
    return arguments
