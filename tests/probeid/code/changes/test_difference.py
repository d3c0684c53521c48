from datetime import UTC, datetime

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
