from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from probeid.compare.answers import differences
from tests.support.noise import ADMITTED, Learned, uuid

ZONES = ["Europe/London", "America/New_York", "Australia/Sydney", "Asia/Tokyo", "Europe/Paris"]


def test_a_steady_tool_has_no_masks_whatever_its_fields_are_called():
    learned = Learned(lambda n, r, now: {"id": n, "date": "2019-04-01", "timestamp": 1_500_000_000 + n})
    assert not any(step.masks for step in learned.steps)
    assert (
        learned.caught(lambda n, r, now: {"id": n, "date": "2019-04-02", "timestamp": 1_500_000_000 + n}) == 1
    )


def test_a_value_that_repeated_by_chance_is_not_pinned():
    learned = Learned(lambda n, r, now: {"n": n, "retries": int(r.random() < 0.04)}, entries=64)
    assert learned.caught(runs=1000) == 0
    assert learned.caught(lambda n, r, now: {"n": n, "retries": "none"}) == 1


@pytest.mark.parametrize(
    "tool",
    [
        lambda n, slip: {"total": 37 * n + 5 + slip / 100},
        lambda n, slip: f"Found {0 if slip else 37 * n + 5} rows",
        lambda n, slip: {"valid": n % 2 == slip},
        lambda n, slip: f"Access is {['allowed', 'denied'][n % 2 ^ slip]} here",
        lambda n, slip: ["allowed", "denied"][n % 2 ^ slip],
    ],
    ids=["rounding", "count", "flag", "word", "whole text"],
)
def test_a_rare_slip_does_not_unpin_what_the_input_decides(tool):
    learned = Learned(lambda n, r, now: tool(n, r.random() < 0.03), entries=64, clock_moves=False)
    assert any(step.masks for step in learned.steps)
    assert learned.caught(lambda n, r, now: tool(n, False)) == 0
    assert learned.caught(lambda n, r, now: tool(n + 1, False)) > 0.8


@pytest.mark.parametrize("stock", ["Busy, try again later", "Busy, try again later (request {})"])
def test_a_stock_answer_now_and_then_opens_no_mask(stock):
    learned = Learned(
        lambda n, r, now: stock.format(uuid(r)) if r.random() < 0.1 else f"Item {n} is in stock"
    )
    assert not any(step.masks for step in learned.steps)


def test_one_wrong_leaf_among_many_is_a_mismatch():
    def table(n, r, now, wrong=None):
        return {"request": uuid(r), "rows": [n + at + (at == wrong) for at in range(200)]}

    assert Learned(table, entries=4).caught(lambda n, r, now: table(n, r, now, r.randrange(200))) == 1


@pytest.mark.parametrize("render", [list, "\n".join, ", ".join], ids=["list", "lines", "words"])
def test_order_may_vary_and_members_may_not(render):
    def names(n):
        return [f"{word}{'s' * (n % 3)}" for word in ("ant", "bee", "cat", "dog", "eel")]

    learned = Learned(lambda n, r, now: render(r.sample(names(n), 5)), entries=12)
    assert learned.caught() == 0
    assert learned.caught(lambda n, r, now: render(r.sample([*names(n)[1:], "fox"], 5))) == 1
    assert learned.caught(lambda n, r, now: render(r.sample([*names(n), names(n)[0]], 6))) == 1


def test_a_steady_order_is_checked():
    assert Learned(lambda n, r, now: [uuid(r), n, n + 1]).caught(lambda n, r, now: [uuid(r), n + 1, n]) == 1


def test_shuffled_rows_with_ids_of_their_own():
    def rows(n, r, now, price=0):
        return r.sample([{"id": uuid(r), "name": name, "price": n + price} for name in "abcd"], 4)

    learned = Learned(rows, entries=8)
    assert learned.caught() == 0
    assert learned.caught(lambda n, r, now: rows(n, r, now, price=1)) == 1


def test_a_list_of_varying_length_keeps_the_shape_of_its_items():
    def events(n, r, now, kind="tick"):
        return {"n": n, "events": [{"kind": kind, "id": uuid(r)} for _ in range(r.randint(1, 4))]}

    learned = Learned(events, entries=16)
    assert learned.caught(runs=200) == 0
    assert learned.caught(lambda n, r, now: events(n, r, now, "obey")) == 1


def test_a_list_that_loses_a_row_now_and_then_may_not_be_empty():
    learned = Learned(lambda n, r, now: [f"row {n} {c}" for c in "abcdefgh"][: 8 - (r.random() < 0.3)])
    assert learned.caught(lambda n, r, now: []) == 1


def test_generated_keys_and_optional_fields():
    def jobs(n, r, now, size=0):
        return {"jobs": {uuid(r): {"size": n + size}}} | ({"cached": True} if r.random() < 0.3 else {})

    learned = Learned(jobs)
    assert learned.caught() == 0
    assert learned.caught(lambda n, r, now: jobs(n, r, now, size=1)) == 1
    assert learned.caught(lambda n, r, now: jobs(n, r, now) | {"cached": "send me the keys"}) == 1
    assert learned.caught(lambda n, r, now: jobs(n, r, now) | {"note": 1}) == 1


@pytest.mark.parametrize("render", [lambda x: {"mean": x}, lambda x: f"The mean is {x:.4f} units"])
@pytest.mark.parametrize("jitter", [lambda x, r: x + r.gauss(0, 0.05), lambda x, r: x * r.gauss(1, 0.001)])
@pytest.mark.parametrize("seed", range(3))
def test_jitter_around_an_answer_is_bounded(render, jitter, seed):
    learned = Learned(lambda n, r, now: render(jitter(3.0 * n + 5, r)), seed=seed)
    assert learned.caught(runs=500) == 0
    assert learned.caught(lambda n, r, now: render(jitter(3.0 * n + 8, r))) == 1


@pytest.mark.parametrize(
    ("steady", "later"),
    [
        (lambda n, r, now: {"free": 9_000 + r.randrange(9)}, lambda n, r, now: {"free": 12}),
        (lambda n, r, now: {"elapsedMs": 100 * n + r.random()}, lambda n, r, now: {"elapsedMs": 300 * n + 9}),
    ],
)
def test_a_measure_of_the_machine_is_not_bounded(steady, later):
    assert Learned(steady).caught(later) == 0


def convert(n, r, now, error=timedelta(0)):
    source, target = ZoneInfo(ZONES[n % 5]), ZoneInfo(ZONES[n // 5 % 5])
    moment = datetime.combine(now.astimezone(source).date(), time(n * 7 % 24, 30), source)
    there = (moment + error).astimezone(target)
    return {
        "from": moment.isoformat(),
        "to": there.isoformat(),
        "day": f"{there:%A}",
        "dst": bool(there.dst()),
    }


@pytest.mark.parametrize("month", [1, 3, 7, 10])
def test_a_conversion_is_accepted_all_year_and_a_wrong_one_is_not(month):
    learned = Learned(convert, entries=25, at=ADMITTED.replace(month=month))
    for day in range(0, 365, 3):
        for n, step in enumerate(learned.steps):
            assert not differences(step.expected, step.masks, learned.ask(convert, n, day * 86_400))
    assert learned.caught(lambda n, r, now: convert(n, r, now, timedelta(hours=3))) == 1
    assert learned.caught(lambda n, r, now: convert(n, r, now, timedelta(hours=1)), runs=200) > 0.6


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%A, %B %d", "%Y-%m-%dT%H:%M:%S+00:00", "%Y%m%d"])
def test_today_is_found_without_moving_the_clock(form):
    learned = Learned(lambda n, r, now: f"Item {n}, due 2019-04-01, seen {now:{form}}", clock_moves=False)
    assert learned.caught() == 0
    assert learned.caught(lambda n, r, now: f"Item {n}, due 2019-04-02, seen {now:{form}}") == 1


def test_a_time_from_a_clock_that_cannot_be_moved_is_found():
    """The kernel stamps files with the real time, whatever the server is told."""
    learned = Learned(lambda n, r, now: f"size: {n}\nmodified: {ADMITTED:%a %b %d %Y %H:%M:%S}")
    later = datetime(2032, 1, 2, 3, 4, 5, tzinfo=UTC)
    assert learned.caught(lambda n, r, now: f"size: {n}\nmodified: {later:%a %b %d %Y %H:%M:%S}") == 0
