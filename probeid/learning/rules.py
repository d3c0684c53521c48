"""Turns the user's rules into masks."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from probeid.compare.answers import json_type
from probeid.compare.shapes import tokens
from probeid.model.calls import Observation
from probeid.model.masks import Mask, Rule, Span
from probeid.model.values import Json, JsonPath


def rule_masks(rule: Rule, tool: str, expected: Observation) -> list[Mask]:
    """Empty if the rule does not apply to this step."""
    if not _like(rule.tool, tool):
        return []
    places = dict(_select(rule.path, expected.tree(), ()))
    return [mask for path, value in places.items() if path and (mask := _mask(rule, path, value))]


def with_rules(learned: Sequence[Mask], ruled: Sequence[Mask]) -> tuple[Mask, ...]:
    """A rule takes the place of what was learned there, so a tolerance can also tighten a mask."""
    masks = {(mask.path, mask.kind): mask for mask in learned}
    for mask in ruled:
        if known := masks.get((mask.path, "text")) if mask.kind == "text" else None:
            kept = [
                span
                for span in known.spans
                if not any(span.start <= other.start and other.end <= span.end for other in mask.spans)
                or span.shape != "number"
            ]
            free = [new for new in mask.spans if all(new.end <= s.start or s.end <= new.start for s in kept)]
            spans = tuple(sorted([*kept, *free], key=lambda span: span.start))
            masks[mask.path, "text"] = Mask(mask.path, "text", "rule", spans)
        else:
            masks[mask.path, mask.kind] = mask
    return tuple(masks.values())


def _mask(rule: Rule, path: JsonPath, value: Json) -> Mask | None:
    kind = json_type(value)
    if rule.kind == "ignore":
        return Mask(path, "ignore", "rule")
    if rule.kind == "unordered":
        return Mask(path, "unordered", "rule") if kind in ("array", "string") else None
    if kind == "string":
        spans = tuple(
            Span(token.start, token.start + len(token.text), "number", "rule", amount=rule.amount)
            for token in tokens(value)
            if token.kind == "number"
        )
        return Mask(path, "text", "rule", spans) if spans else None
    return Mask(path, "number", "rule", amount=rule.amount) if kind == "number" else None


def _select(pattern: JsonPath, value: Json, path: JsonPath) -> Iterator[tuple[JsonPath, Json]]:
    if not pattern:
        yield path, value
        return
    step = pattern[0]
    if step == "**":
        yield from _select(pattern[1:], value, path)
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, child in children:
        if step == "**":
            yield from _select(pattern, child, (*path, key))
        elif step in (key, "*") or (isinstance(step, str) and isinstance(key, str) and _like(step, key)):
            yield from _select(pattern[1:], child, (*path, key))


def _like(pattern: str, name: str) -> bool:
    return fnmatchcase(name, re.sub(r"[?[]", r"[\g<0>]", pattern))  # Only `*` is special.
