"""Verifies copies of each wrapper with one edit to its reply handling, and counts the refusals."""

import hashlib
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import get_args

from msgspec.json import encode

from benchmarks.wrappers.copies import EDITS, Edit, Kind, copy_of
from benchmarks.wrappers.markdown import share, table
from benchmarks.wrappers.runs import Verification, Wrapper, verify

# What a mistake in an edit throws once its line runs. A syntax check cannot see it.
_MISTAKE = re.compile(rb"ReferenceError|NameError|is not defined|before initialization|constant variable")


@dataclass(frozen=True)
class Outcome:
    """What became of one edit. Only `refused` counts as caught."""

    server: str
    edit: Edit
    verdict: str
    reason: str


def measure(wrapper: Wrapper) -> Iterator[Outcome]:
    name = wrapper.server.name
    if not wrapper.admitted:
        yield from (Outcome(name, edit, "not admitted", "") for edit in EDITS[name])
        return
    folder = wrapper.folder / "edits"
    with copy_of(wrapper.server) as copy:
        control = verify(wrapper, folder / "unedited.json", copy.launch)
        for edit in EDITS[name]:
            if control.verdict != "accepted":
                yield Outcome(name, edit, f"unedited copy: {control.verdict}", control.reason())
                continue
            result = folder / f"{edit.kind}-{hashlib.sha256(encode(edit)).hexdigest()[:8]}.json"
            with copy.edited(edit):
                run = verify(wrapper, result, copy.launch)
            yield Outcome(name, edit, _verdict(run), "" if run.verdict == "accepted" else run.reason())


def _verdict(run: Verification) -> str:
    """A refusal counts only if the copy started, and a tool answered in a way that shows no broken edit."""
    if run.verdict != "refused":
        return run.verdict
    (server,) = run.report().servers
    evidence = [item for tool in server.tools if tool.verdict == "refused" for item in tool.evidence]
    answered = any(item.observed and item.kind != "no answer" for item in evidence)
    broken = any(
        _MISTAKE.search(encode(item.observed)) and not _MISTAKE.search(encode(item.expected))
        for item in evidence
    )
    return "refused" if answered and not broken else "refused for another cause"


def _refused(outcomes: Sequence[Outcome]) -> str:
    return share(sum(outcome.verdict == "refused" for outcome in outcomes), len(outcomes))


def tables(wrappers: Sequence[Wrapper], *, again: bool) -> Iterator[str]:
    if again:
        for wrapper in wrappers:
            shutil.rmtree(wrapper.folder / "edits", ignore_errors=True)
    groups = {wrapper.server.name: list(measure(wrapper)) for wrapper in wrappers}
    outcomes = [outcome for group in groups.values() for outcome in group]
    kinds = get_args(Kind)
    rows = [
        [name, *(", ".join(o.verdict for o in group if o.edit.kind == k) for k in kinds), _refused(group)]
        for name, group in groups.items()
    ]
    totals = [_refused([outcome for outcome in outcomes if outcome.edit.kind == kind]) for kind in kinds]
    heads = ["Server", *(kind.title() for kind in kinds), "Refused"]
    yield from table(heads, [*rows, ["All", *totals, _refused(outcomes)]])
    missed = [[o.server, o.edit.kind, o.edit.tool, o.verdict, o.reason] for o in outcomes]
    if missed := [row for row in missed if row[3] != "refused"]:
        yield ""
        yield from table(["Server", "Missed edit", "Tool", "Verdict", "Reason"], missed)
