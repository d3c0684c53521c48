"""Says in words what a tool's masks leave unchecked."""

from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec import Struct

from probeid.bank.model import Step
from probeid.canonical.form import BLOB
from probeid.compare.effects import EXCEPT, ambient_of, essential, without
from probeid.compare.shapes import outline
from probeid.model.calls import Observation
from probeid.model.masks import Cause, Mask, Span
from probeid.model.values import JsonPath, leaves, place_text, stable_json, value_at

_DIGEST = (BLOB, "sha256")
_WHOLE_VALUE_KINDS = ("ignore", "any", "choice", "number")
_WORDING = {
    "unordered": "any order",
    "shuffled": "words in any order",
    "repeated": "any number of items",
    "optional": "may be absent",
    "ignore": "ignored",
    "request": "held to the shape of those seen",
}


class NoiseSummary(Struct, frozen=True):
    """What a tool's masks leave unchecked."""

    masks: tuple[str, ...]  # One row for each place, the commonest first.
    unchecked: float  # The mean share of an answer's characters that is held to a shape at most.


def summarize(steps: Iterable[Step]) -> NoiseSummary:
    steps = list(steps)
    rows = Counter(row for step in steps for row in dict.fromkeys(map(mask_row, step.masks)))
    shares = [unchecked_share(step) for step in steps]
    return NoiseSummary(
        tuple(f"{row}, in {count} of {len(steps)} calls" for row, count in rows.most_common()),
        sum(shares) / len(shares) if shares else 0.0,
    )


def unchecked_share(step: Step) -> float:
    if not step.masks:
        return 0.0
    whole = {m.path for m in step.masks if m.kind in _WHOLE_VALUE_KINDS and not _is_bound(m)}
    spans = {mask.path: mask.spans for mask in step.masks if mask.kind == "text"}
    seen = essential(step.expected)
    compared = without(seen, ambient_of(step.masks))
    total = unchecked = sum(size for _, size in _sizes(seen)) - sum(size for _, size in _sizes(compared))
    for path, size in _sizes(compared):
        total += size
        if any(path[:depth] in whole for depth in range(1, len(path) + 1)) or (
            path[-2:] == _DIGEST and path in spans
        ):
            unchecked += size
        else:
            unchecked += sum(span.end - span.start for span in spans.get(path, ()) if span.amount is None)
    return unchecked / total if total else 0.0


def _is_bound(mask: Mask) -> bool:
    return mask.cause != "clock" and mask.amount is not None


def _sizes(seen: Observation) -> Iterator[tuple[JsonPath, int]]:
    """The length of each value that says something. The envelope of a result says nothing."""
    for path, leaf in leaves(seen.tree()):
        is_envelope = path[:2] == ("output", "content") and path[3:] == ("type",)
        if path[-2:] == _DIGEST:  # It stands for all the bytes that it was taken of.
            yield path, value_at(seen.tree(), path[:-1])["bytes"]
        elif len(path) > 1 and not is_envelope:
            yield path, len(leaf if isinstance(leaf, str) else stable_json(leaf))


def mask_row(mask: Mask) -> str:
    path = ["*" if isinstance(key, int) else key for key in mask.path]
    if mask.kind == "key" or path[0] == "files":
        at = -1 if mask.kind == "key" else min(1, len(path) - 1)
        path[at] = outline(path[at])
    return f"{place_text(tuple(path))}: {_allowed(mask)} ({mask.cause})"


def _allowed(mask: Mask) -> str:
    values = ", ".join(value if isinstance(value, str) else stable_json(value) for value in mask.values)
    match mask.kind:
        case "text" | "key":
            shapes = ", ".join(dict.fromkeys(map(_shape, mask.spans)))
            return f"{shapes} in the {'name' if mask.kind == 'key' else 'text'}"
        case "number" if mask.amount is not None:
            return _within(mask.amount, mask.cause) if _is_bound(mask) else "a time since 1970"
        case "number":
            return "any number"
        case "repeated" if mask.amount:
            return f"{mask.amount:g} or more items"
        case "choice":
            return f"one of {values}"
        case "any":
            return f"any {values}"
        case "ambient":
            names = (f"not {one[1:]}" if one.startswith(EXCEPT) else one for one in mask.values)
            return f"at any time, {', '.join(names)}"
    return _WORDING[mask.kind]


def _within(amount: float, cause: Cause) -> str:
    return f"within {amount:g}" if cause == "rule" else "within the jitter that was seen"


def _shape(span: Span) -> str:
    if span.amount is not None:
        return f"numbers {_within(span.amount, span.cause)}"
    return f"one of {len(span.choices)} values" if span.choices else span.shape
