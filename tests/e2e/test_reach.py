"""Changes that random arguments never meet, through real admission and verification."""

import pytest

from probeid.errors import UsageError
from probeid.model.calls import Call
from tests.support.admitted import Admitted, refused

pytestmark = pytest.mark.xdist_group("reach")

MATRICES = """
MATRICES = {}
GRID = {"type": "array", "items": {"type": "array", "items": {"type": "number"}}}

@tool(inputSchema={
    "properties": {"label": {"type": "string"}, "rows": GRID}, "required": ["label", "rows"],
})
def define_matrix(label, rows):
    if not label.isidentifier() or not rows or len({len(row) for row in rows}) != 1:
        raise ValueError("needs a plain label and rows of one length")
    MATRICES[label] = rows
    return "stored"

def det(rows):
    if not rows:
        return 1
    sign = 1 if CHANGE == "permanent" else -1
    return sum(sign**i * x * det([r[:i] + r[i + 1:] for r in rows[1:]]) for i, x in enumerate(rows[0]))

@tool
def determinant(matrix: str):
    rows = MATRICES[matrix]
    if len(rows) != len(rows[0]) or len(rows) > 5:
        raise ValueError("not a small square matrix")
    return det(rows)
"""

BATCH = '''
FACTORS = {"weight": {"stone": 6350.29, "grain": 0.0648}, "depth": {"fathom": 1.8288, "cubit": 0.4572}}

def register(quantity):
    unit = {"enum": list(FACTORS[quantity])}
    fields = {"amount": {"type": "number"}, "given": unit, "wanted": unit}
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    tool(lambda amount, given, wanted: rescale(quantity, amount, given, wanted),
         name=f"rescale_{quantity}", inputSchema=schema)

def rescale(quantity, amount, given, wanted):
    return amount * FACTORS[quantity][given] / FACTORS[quantity][wanted]

for quantity in FACTORS:
    register(quantity)

@tool(inputSchema={
    "properties": {"jobs": {"type": "array", "items": {"type": "object"}}}, "required": ["jobs"],
})
def run_many(jobs):
    """Each job has amount (float), given (str), wanted (str) and quantity (str)."""
    results = []
    for job in jobs:
        try:
            results.append({"success": True, "value": rescale(**job) + (CHANGE == "off by one")})
        except Exception:
            results.append({"success": False})
    return results
'''

STORE = """
VALUES = {}

@tool
def put(key: str, value: str):
    if CHANGE != "first write wins" or key not in VALUES:
        VALUES[key] = value
    return "ok"

@tool
def fetch(key: str):
    return {"value": VALUES[key]}
"""

COUNTER = """
COUNT = [0]

@tool(annotations={"readOnlyHint": True})
def tick():
    COUNT[0] += 2 if CHANGE == "skips" and COUNT[0] else 1
    return COUNT[0]
"""

VAULT = """
import secrets
TOKENS = {}

@tool
def login(user: str):
    token = secrets.token_hex(12)
    TOKENS[token] = user
    return f"Welcome. Your token is {token}"

@tool
def read_balance(token: str):
    if token not in TOKENS and CHANGE != "no check":
        raise PermissionError("bad token")
    return {"owner": TOKENS.get(token, "guest"), "balance": 41 + (CHANGE == "wrong balance")}
"""

NOTES = """
import os, uuid

@tool
def add_note(text: str):
    name = uuid.uuid4().hex
    with open(f"{name}.note", "w") as file:
        file.write(text)
    return {"id": name}

@tool
def show_note(id: str):
    with open(f"{id}.note") as file:
        return "Note: " + (file.read().upper() if CHANGE == "shouts" else file.read())
"""


def steps(admitted, tool):
    return [step for entry in admitted.entries(tool) for step in entry.steps if step.call.tool == tool]


@pytest.mark.parametrize(
    ("source", "change", "tool"),
    [
        (MATRICES, "permanent", "determinant"),
        (BATCH, "off by one", "run_many"),
        (STORE, "first write wins", "fetch"),
        (COUNTER, "skips", "tick"),
        (NOTES, "shouts", "show_note"),
    ],
    ids=["named matrix", "nested batch", "first write wins", "counter", "generated id in a file"],
)
def test_a_change_behind_state_or_nesting_is_refused(tmp_path, source, change, tool):
    admitted = Admitted(tmp_path, source, probes=24)
    assert admitted.verify(depth=0).verdict == "accepted"
    assert refused(admitted.verify(change, depth=0)).keys() == {tool}


def test_a_token_is_bound_so_that_both_sides_of_its_check_are_recorded(tmp_path):
    admitted = Admitted(tmp_path, VAULT, probes=24)
    real = [step for step in steps(admitted, "read_balance") if step.label == "real"]
    assert real and all(step.call.bindings for step in real)
    assert admitted.verify(depth=0).verdict == "accepted"
    assert refused(admitted.verify("no check", depth=0)).keys() == {"read_balance"}
    assert refused(admitted.verify("wrong balance", depth=0)).keys() == {"read_balance"}


LOCKED = """
@tool
def unlock(phrase: str, turns: int):
    if phrase[::-1] != "hgulp yzzyx":  # The phrase itself is nowhere in the code.
        raise ValueError("no")
    return turns * 3
"""


def test_an_example_is_kept_and_opens_the_way_for_other_probes(tmp_path):
    example = Call("unlock", {"phrase": "xyzzy plugh", "turns": 123456})
    admitted = Admitted(tmp_path, LOCKED, examples=[example])
    assert [entry.steps[0].call for entry in admitted.recording.entries if entry.example] == [example]
    assert sum(step.label == "real" for step in steps(admitted, "unlock")) >= 16
    assert not admitted.recording.profiles["unlock"].weak


def test_a_tool_that_stays_locked_is_called_weak(tmp_path):
    assert "--examples" in Admitted(tmp_path, LOCKED, probes=8).recording.profiles["unlock"].weak


def test_an_example_for_an_unknown_tool_is_bad_input(tmp_path):
    with pytest.raises(UsageError, match="'unlokc'"):
        Admitted(tmp_path, LOCKED, examples=[Call("unlokc", {})])


def test_a_hanging_tool_does_not_stop_the_others(tmp_path):
    source = """
    import time

    @tool
    def stuck(text: str):
        time.sleep(60)

    @tool
    def shout(text: str):
        return text.upper()
    """
    admitted = Admitted(tmp_path, source, probes=16, timeout=1.0)
    assert "did not answer in time" in admitted.recording.profiles["stuck"].skipped
    assert len(admitted.entries("shout")) == 16
