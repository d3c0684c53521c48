from datetime import UTC, datetime

import pytest

from probeid.code.changes.difference import changes_between
from probeid.code.coverage.source import Source
from probeid.updates.surroundings import surroundings_for


def changes(old, new):
    return changes_between(*({"/a.py": Source("a.py", text, "")} for text in (old, new)))


def test_an_edit_to_one_process_does_not_excuse_another():
    old = 'def f():\n    subprocess.run(["ls"])\n\ndef g(x):\n    return x\n'
    new = 'def f():\n    subprocess.run(["ls "])\n\ndef g(x):\n    subprocess.run(x)\n    return x\n'
    assert {one.shown.function for one in changes(old, new) if one.shown.capabilities} == {"g"}


def test_a_date_that_stands_for_never_is_not_visited():
    old = "def f(end):\n    return 1\n"
    found = changes(old, old.replace("1", 'date.today() < date.fromisoformat(end or "9999-12-31")'))
    varied = list(surroundings_for(found[0].mentions, datetime.now(UTC), has_replies=False))
    assert 2000 < max(one.date.year for one in varied if one.date) < 2100


def test_a_dropped_import_does_not_excuse_a_new_process():
    old = "import subprocess\nlimit = 1\n\ndef f(x):\n    return x\n"
    new = "limit = 1\n\ndef f(x):\n    os.system(x)\n    return x\n"
    assert [one.shown.capabilities for one in changes(old, new) if one.shown.capabilities] == [("process",)]


def readings(old, new, name="a.py"):
    found = changes_between(*({f"/{name}": Source(name, text, "")} for text in (old, new)))
    return [
        (one.shown.function, len(one.other_places), one.needs_answer) for one in found if one.other_places
    ]


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ("def f(x):\n    return x + A\n", [("f", 1, True)]),
        ("B = A * 2\ndef f(x):\n    return B\n", [("f", 1, True)]),
        ("def f():\n    global A\n    A = 0\ndef g():\n    return A\n", [("g", 1, True)]),
        ("def f():\n    raise Refusal(A)\n", [("f", 1, False)]),
    ],
)
def test_a_changed_constant_must_be_read(rest, expected):
    assert readings(f"A = 1\n{rest}", f"A = 2\n{rest}") == expected


@pytest.mark.parametrize(("old", "new"), [("A = 5", "A: int = 5"), ('A = "1.0.0"', 'A = "1.0.1"')])
def test_an_annotation_or_a_version_need_not_be_read(old, new):
    assert readings(*(f"{line}\ndef f():\n    return A\n" for line in (old, new))) == []


def test_each_changed_constant_of_one_statement_must_be_read_and_an_export_is_no_reading():
    rest = "function g(){return A+B} function f(){return A} module.exports={A,B};"
    assert readings(f"const A=1,B=2;{rest}", f"const A=3,B=4;{rest}", "a.js") == [
        ("g", 2, True),
        ("g", 1, True),
    ]
