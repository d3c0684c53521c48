"""When a tool has had its share of learning. Work is counted, so that a busy machine learns the same."""

from collections.abc import Mapping

from probeid import limits
from probeid.model.values import Json, JsonObject

# Calls in a row that teach nothing, after which a tool is left: once it has succeeded, and before.
_FEWEST_IDLE, _MOST_IDLE, _IDLE_UNREACHED = 3, 10, 32
_RUNS_PER_RESTART = 10
_SHARES_PER_TOOL = 4  # Most tools need far less than an even share, so each may take a few.
_SLOW_SECONDS, _IDLE_PER_SLOW_CALL = 1.5, 4


class ToolEffort:
    """What one tool has cost, and what it has taught lately."""

    def __init__(self, definition: JsonObject, tools: int, seconds: float) -> None:
        """`seconds` only keeps a tool that hangs or waits from taking the time of the others."""
        share = _SHARES_PER_TOOL * limits.SERVER_LEARNING_RUNS // max(tools, 1)
        self._runs_left = min(max(share, limits.LEARNING_RUNS), limits.TOOL_LEARNING_RUNS)
        self._seconds_left = seconds
        self._patience = min(_FEWEST_IDLE + _choices_in(definition.get("inputSchema")), _MOST_IDLE)
        self._idle = 0
        self._is_reached = self._was_quick = False

    def add_run(self, seconds: float, *, has_sent: bool) -> None:
        self._runs_left -= 1
        self._seconds_left -= seconds
        self._was_quick |= has_sent and seconds < _SLOW_SECONDS
        if seconds >= _SLOW_SECONDS and not self._was_quick:
            self._idle += _IDLE_PER_SLOW_CALL - 1

    def add_restart(self, seconds: float) -> None:
        self._runs_left -= _RUNS_PER_RESTART
        self._seconds_left -= seconds

    def end_call(self, *, has_learned: bool, has_succeeded: bool) -> None:
        self._idle = 0 if has_learned else self._idle + 1
        self._is_reached |= has_succeeded

    @property
    def is_spent(self) -> bool:
        return self._runs_left <= 0 or self._seconds_left <= 0

    @property
    def is_done(self) -> bool:
        return self.is_spent or self._idle >= (self._patience if self._is_reached else _IDLE_UNREACHED)


def _choices_in(schema: Json) -> int:
    """Other requests mostly follow from an optional argument, a flag or an enum."""
    fields = schema.get("properties") if isinstance(schema, dict) else None
    if not isinstance(fields, Mapping):
        return 0
    required = schema["required"] if isinstance(schema.get("required"), list) else []
    return sum((name not in required) + _alternatives(field) for name, field in fields.items())


def _alternatives(field: Json) -> int:
    if not isinstance(field, dict):
        return 0
    options = field.get("enum")
    if isinstance(options, list):
        return 2 * len(options)  # They are drawn at random.
    return 2 * ("$ref" in field or field.get("type") in ("boolean", "object", "array"))
