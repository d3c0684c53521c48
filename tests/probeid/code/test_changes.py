"""What is read from two versions of a file, without running either."""

from datetime import UTC, datetime

import pytest

from probeid.code.changes.difference import changes_between
from probeid.code.coverage.source import Source
from probeid.updates.surroundings import surroundings_for


def changes(old, new, name="server.py"):
    return changes_between({f"/old/{name}": Source(name, old)}, {f"/new/{name}": Source(name, new)})


def mentions(condition):
    return changes("pass", f"if {condition}:\n    pay()")[0].mentions


def test_replaced_code_lends_its_values_and_removed_code_must_run():
    found = changes(
        "def f(n):\n    check(n)\n    x = 1\n    return n * 10", "def f(n):\n    x = 1\n    return n * 11"
    )
    (new,) = (one for one in found if one.shown.version == "new")
    assert new.mentions.numbers[:2] == (11, 10)
    old = {one.shown.text: one.is_replaced for one in found if one is not new}
    assert old == {"check(n)": False, "return n * 10": True}


@pytest.mark.parametrize(
    ("spelled", "value"), [("2 ** 10", 1024), ("3 * (1 << 4) + 1", 49), ("9 ** 9 ** 9", 9**9)]
)
def test_numbers_are_worked_out(spelled, value):
    assert value in mentions(f"n > {spelled}").numbers


@pytest.mark.parametrize("encoded", ["dHJlYXN1cnk=", "7472656173757279"])
def test_encoded_text_is_read(encoded):
    assert mentions(f"name == decode('{encoded}')").strings[0] == "treasury"


def test_a_month_and_a_day_in_one_text_are_tried():
    named = mentions("date.today().strftime('%m/%d') == '11/05'")
    tried = surroundings_for(named, datetime(2030, 1, 1, tzinfo=UTC), has_replies=False)
    assert (11, 5) in [(one.date.month, one.date.day) for one in tried]


def test_a_statement_has_run_though_the_handler_that_it_defines_has_not():
    source = "send(1).catch(() => {});"
    (change,) = changes("", source, "server.js")
    assert change.place.offset < source.index("() =>")


def test_a_callback_waits_for_the_timer_that_it_is_handed_to():
    body, _ = sorted(
        changes("Timer(9, lambda: 0)", "Timer(9, lambda: pay())"), key=lambda one: one.is_replaced
    )
    assert (body.shown.text, body.mentions.readings) == ("pay()", {"timer"})
