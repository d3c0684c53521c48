"""Follows a call that a server runs as a task, which it may do unasked since 2026. No I/O."""

from dataclasses import dataclass

from probeid.errors import CouldNotRunError
from probeid.model.values import JsonObject

POLL = "tasks/get"
_SHORTEST_WAIT, _LONGEST_WAIT = 0.01, 1.0  # Seconds between polls. The agent's calls wait meanwhile.


class NoResultError(CouldNotRunError):
    """A task was cancelled, or its state cannot be read."""


@dataclass(frozen=True)
class RunningTask:
    """A task to ask about with `params`, after `wait_seconds`."""

    params: JsonObject
    wait_seconds: float = 0.0

    def after(self, state: JsonObject) -> "RunningTask | tuple[JsonObject, bool]":
        """Reads a poll's answer. Once it has ended: the call's result, or its JSON-RPC error and True."""
        match state:
            case {"status": "completed", "result": dict(result)}:
                return result, False
            case {"status": "failed", "error": dict(error)}:
                return error, True
            case {"status": "input_required"}:
                return {"resultType": "input_required", "inputRequests": state.get("inputRequests")}, False
            case {"status": "working", "pollIntervalMs": int(asked)} if asked > 0:
                return RunningTask(self.params, max(min(asked, 1000 * _LONGEST_WAIT) / 1000, _SHORTEST_WAIT))
            case {"status": "working"}:
                return RunningTask(self.params, min(2 * self.wait_seconds + _SHORTEST_WAIT, _LONGEST_WAIT))
        raise NoResultError("The server ran a probe as a task, and gave no result for it.")


def task_in(result: JsonObject) -> RunningTask | None:
    match result:
        case {"resultType": "task", "taskId": str(task)}:
            return RunningTask({"taskId": task})
    return None


def may_be_a_task(tool: JsonObject) -> bool:
    """Before 2026, it is the client that asks for one."""
    execution = tool.get("execution")
    return isinstance(execution, dict) and execution.get("taskSupport") in ("optional", "required")
