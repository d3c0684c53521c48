import pytest

from probeid.summary.masks import summarize
from probeid.summary.weak import weakness
from tests.support.noise import Learned, answer, uuid


def test_the_summary_names_each_mask_and_the_share_unchecked():
    learned = Learned(lambda n, r, now: {"ticket": uuid(r), "title": "x" * 108}, entries=4)
    summary = summarize(learned.steps)
    assert summary.masks == ("output.content[*].text.$json.ticket: uuid in the text (id), in 4 of 4 calls",)
    assert summary.unchecked == 0.25


@pytest.mark.parametrize(
    ("tool", "says"),
    [
        (lambda n, r, now: uuid(r), "all noise"),
        (lambda n, r, now: f"Report {n}\n" + r.randbytes(99_000).hex("\n", 40), "all noise"),
        (lambda n, r, now: {"done": 1, "receipt": uuid(r)}, "all noise"),
        (lambda n, r, now: {"sum": n, "receipt": uuid(r)}, None),
        (lambda n, r, now: [], "all empty"),
        (lambda n, r, now: "Done", "one answer"),
        (lambda n, r, now: answer("Done", files={"/data/out": str(n)}), None),
        (lambda n, r, now: f"Ticket {uuid(r)} is for item {n}", None),
    ],
)
def test_weak_tools(tool, says):
    found = weakness("tool", Learned(tool, entries=8).entries, replays=48, mismatches=0)
    assert says in found if says else not found
