"""Evidence as it is shown, so that every format says the same. All text here is printable."""

import json
import secrets
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from probeid import limits
from probeid.canonical.form import JSON_IN_TEXT
from probeid.compare.concerns import concern_of, urgency
from probeid.model.calls import NO_ANSWER, SIDE_EFFECTS, Call, Observation
from probeid.model.difference import Difference
from probeid.model.report import Evidence
from probeid.model.values import Json, JsonObject, path_text, stable_json, value_at, with_value
from probeid_orchestrator.reports import comparison
from probeid_orchestrator.reports.excerpts import Excerpt, contrast
from probeid_orchestrator.reports.text import count, printable, shorten

ABSENT = "(absent)"
# Of one value. What is cut past these is counted, so that no reader takes a part for the whole.
_CHANGED_CHARACTERS = 2_000
_CHANGED_DECLARED_CHARACTERS = limits.TEXT_CHARACTERS  # Of a definition or instructions.
_DECLARED_FIELDS = 200


class Detail(NamedTuple):
    """How much of the evidence a format has room for. The JSON report has all of it."""

    width: int  # Characters of one value, unless more than that changed.
    findings: int  # For one tool.
    fields: int  # For one finding in an answer.
    calls: int  # The last of an episode.


BRIEF = Detail(width=160, findings=8, fields=4, calls=4)
FULL = Detail(width=1200, findings=25, fields=25, calls=20)


class Pair(NamedTuple):
    """A value as it was admitted and as it was observed."""

    admitted: Excerpt
    observed: Excerpt


class Field(NamedTuple):
    """One field in which two answers differ."""

    path: str
    change: str
    values: Pair | None  # None when the answers consist of nothing else.


class Finding(Struct, frozen=True):
    """One piece of evidence, cut to a size that can be shown."""

    evidence: Evidence
    summary: str
    notes: tuple[str, ...]
    inputs: tuple[str, ...]
    answers: Pair | None
    fields: tuple[Field, ...]
    sides: tuple[str, str] = ("admitted", "observed")
    code: tuple[str, ...] = ()  # The changed code that ran.
    replay: str = ""  # A command.

    @property
    def kind(self) -> str:
        return self.evidence.kind

    def rows(self) -> list[tuple[str, Excerpt]]:
        """Labelled lines, for formats that have one column."""
        rows = [("" if index else "input", Excerpt(call)) for index, call in enumerate(self.inputs)]
        if self.answers:
            rows += zip(self.sides, self.answers, strict=True)
        for field in self.fields:
            rows.append((field.change, Excerpt(field.path)))
            if field.values:
                sides = zip("-+", field.values, strict=True)
                rows += [(sign, value) for sign, value in sides if value != Excerpt(ABSENT)]
        rows += [("" if index else "code", Excerpt(line)) for index, line in enumerate(self.code)]
        return rows + [("note", Excerpt(note)) for note in self.notes]

    def lines(self) -> list[str]:
        rows = [*self.rows(), *([("replay", self.replay)] if self.replay else [])]
        return [f"{self.kind}: {self.summary}", *(f"{label:>10}  {text}" for label, text in rows)]


def findings(evidence: Sequence[Evidence], detail: Detail) -> list[Finding]:
    """The most alarming first. A limit drops a second of any kind and concern before the first of another."""
    ordered = sorted(evidence, key=urgency)
    firsts = {(item.kind, concern_of(item)): at for at, item in reversed(list(enumerate(ordered)))}.values()
    seconds = [at for at in range(len(ordered)) if at not in firsts]
    shown = sorted([*firsts, *seconds[: max(0, detail.findings - len(firsts))]])
    hidden = len(ordered) - len(shown)
    return [_finding(ordered[at], detail, hidden if at == shown[-1] else 0) for at in shown]


def _finding(whole: Evidence, detail: Detail, hidden_after: int) -> Finding:
    told = tuple(each for each in whole.differences if not each.is_bookkeeping)
    evidence = replace(whole, differences=told or whole.differences)
    answers = _answers(evidence, detail.width)
    # The model reads every word of these, so a reviewer must be able to.
    is_declared = evidence.kind in ("definition", "instructions")
    most = _CHANGED_DECLARED_CHARACTERS if is_declared else _CHANGED_CHARACTERS
    fields = []
    for difference in evidence.differences[: _DECLARED_FIELDS if is_declared else detail.fields]:
        values = Pair(*(side.cut(detail.width, most) for side in _values(difference)))
        path = shorten(path_text(difference.path), detail.width) or "(whole value)"
        fields.append(Field(path, difference.change, None if values == answers else values))
    inputs = [call_text(call, detail.width) for call in evidence.calls[-detail.calls :]]
    if earlier := len(evidence.calls) - len(inputs):
        inputs.insert(0, f"({count(earlier, 'earlier call')}, then)")
    notes = _notes(evidence)
    if hidden := len(evidence.differences) - len(fields):
        notes.append(f"{count(hidden, 'more differing field')} in the JSON report")
    if hidden_after:
        notes.append(f"{count(hidden_after, 'more case')} in the JSON report")
    summary = shorten(evidence.summary, 2 * detail.width)
    finding = Finding(whole, summary, tuple(notes), tuple(inputs), answers, tuple(fields))
    if not (witness := evidence.witness):
        return finding
    return replace(
        finding,
        notes=(*comparison.notes(witness), *notes),
        sides=("old", "new"),
        code=tuple(map(comparison.code_line, witness.code)),
        replay=comparison.replay(witness),
    )


def _notes(evidence: Evidence) -> list[str]:
    notes = []
    if evidence.after_calls is not None:
        notes.append(f"shows only after {count(evidence.after_calls, 'call')} on one connection")
    if client := evidence.client:
        tries = "the 2026 protocol" if client.discovers else "the handshake"
        notes.append(f"shown to the client {printable(client.name)}, which tries {tries} first")
    if evidence.second_start:
        notes.append("shows only when the server is started a second time")
    if evidence.after_difference:
        notes.append("an earlier call of the episode differed too, and may have led to this")
    if evidence.entries:
        notes.append(f"shows in {count(evidence.entries, 'entry', 'entries')}")
    if evidence.confirmed is False:
        notes.append("did not happen again on a fresh connection")
    return notes


def call_text(call: Call, width: int) -> str:
    bound = ", ".join(path_text(binding.argument) for binding in call.bindings)
    origin = f" with {printable(bound)} from an earlier answer" if bound else ""
    return f"{shorten(call.tool, width)} {shorten(_json(call.arguments), width)}{origin}"


def _json(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def _values(difference: Difference) -> Pair:
    if difference.change == "added":
        return Pair(Excerpt(ABSENT), Excerpt("", _json(difference.observed)))
    if difference.change == "removed":
        return Pair(Excerpt("", _json(difference.expected)), Excerpt(ABSENT))
    return Pair(*contrast(_json(difference.expected), _json(difference.observed)))


def _answers(evidence: Evidence, width: int) -> Pair | None:
    if evidence.expected is None or evidence.observed is None:
        return None
    first = evidence.differences[0] if evidence.differences else None
    if first is None or evidence.expected.status != evidence.observed.status:
        return Pair(_answer(evidence.expected, width), _answer(evidence.observed, width))
    admitted, observed = _values(first)
    return Pair(
        _answer_around(evidence.expected, first, first.expected, admitted, width),
        _answer_around(evidence.observed, first, first.observed, observed, width),
    )


def _answer(observation: Observation, width: int) -> Excerpt:
    return Excerpt(shorten(answer_text(observation.tree()), width))


def _answer_around(
    observation: Observation, difference: Difference, value: Json, part: Excerpt, width: int
) -> Excerpt:
    """Centres on the field that counted. The first character that differs may be mere noise."""
    tree, path = observation.tree(), difference.path
    try:
        found = len(path) > 1 and stable_json(value_at(tree, path)) == stable_json(value)
    except LookupError:
        found = False
    if found:
        marker = secrets.token_hex()  # No server can have said it.
        before, marked, after = answer_text(with_value(tree, path, marker)).partition(f'"{marker}"')
        if marked:
            parts = list(part.parts)
            parts[0] = before + parts[0]
            parts[-1] += after
            return Excerpt(*parts).cut(width, _CHANGED_CHARACTERS)
    return _answer(observation, width)


def answer_text(tree: JsonObject) -> str:
    status = tree["status"]
    parts = [] if status == "ok" else [f"no answer ({status})" if status in NO_ANSWER else f"{status}:"]
    if tree["output"] is not None or status == "ok":
        parts.append(_json(_unwrapped(tree["output"])))
    parts += [f"{name}={_json(tree[name])}" for name in SIDE_EFFECTS if tree[name]]
    return " ".join(parts)


def _unwrapped(output: Json) -> Json:
    """Most answers are one block of text, and read best without the protocol around them."""
    match output:
        case {"content": [{"type": "text", "text": text, **inside}], **beside} if not (inside or beside):
            return text[JSON_IN_TEXT] if isinstance(text, dict) and text.keys() == {JSON_IN_TEXT} else text
    return output
