import pytest

from probeid.errors import StartError
from probeid_orchestrator.census.reasons import reason_for

FAILED = "x exited with code 1 while starting"


@pytest.mark.parametrize(
    ("before", "line", "after"),
    [
        (
            "KeyError: 'a'\nTraceback:\n    raise ValueError: no",
            "ModuleNotFoundError: No module named 'y'",
            "",
        ),
        (
            "  throw new Error(text);",
            "Error [ERR_MODULE_NOT_FOUND]: Cannot find 'y'",
            "  at run\nNode.js v22",
        ),
        ("usage: x [-h]", "x: error: the engine was not found", ""),
    ],
)
def test_a_failed_start_names_the_servers_last_error(before, line, after):
    error = StartError(f"{FAILED}; check its command", f"{before}\n{line}\n{after}")
    assert reason_for(error) == f"{FAILED}: {line}"


def test_one_that_named_none_keeps_the_advice():
    assert (
        reason_for(StartError(f"{FAILED}; check its command", "Usage: x")) == f"{FAILED}; check its command"
    )
