"""Reads an answer back into the decisions that led to it."""

import re

from probeid.exploration.arguments.builder import is_under
from probeid.exploration.knowledge import mining
from probeid.exploration.knowledge.draft import Draft
from probeid.exploration.knowledge.facts import Facts
from probeid.model.values import Json, JsonPath, value_at

_COMPLAINT_CHARACTERS = 300
_ECHO_CHARACTERS = 40
_ECHO = "…"


def credit(draft: Draft, reward: float, trials: float = 1.0) -> None:
    """For an answer that names no argument. After a revision, it is put down to the new values."""
    for decision in draft.decisions:
        if not draft.revised or any(is_under(decision.path, top) for top in draft.revised):
            decision.odds.score(decision.option, reward, trials)


def complain(draft: Draft, complaint: str, facts: Facts) -> list[JsonPath]:
    """Learns from an error, and returns the places that it seems to be about."""
    values = {path: value_at(draft.arguments, path) for path in draft.filled if path}
    rest = complaint
    for value in sorted((each for each in values.values() if isinstance(each, str)), key=len, reverse=True):
        rest = rest.replace(value, _ECHO) if len(value) > 2 else rest
    parts = _rejected_parts(values, complaint)
    proven = {
        path
        for path, value in values.items()
        if (pool := facts.accepted.get(draft.filled[path].name)) and pool.values.count(value) > 1
    }
    suspects = list(parts) or _suspects(draft, values, complaint, rest, proven)
    _charge(draft, suspects, proven)
    texts = [each for each in mining.suggested(rest) if _ECHO not in each]
    proposals = [*texts, *mining.numbers_in(rest)[:4]]
    for path, part in parts.items():
        draft.filled[path].hints.add(
            *(values[path].replace(part, each) for each in texts[:8] if each != part)
        )
    for path in suspects or [path for path in values if path not in proven][:8]:
        for inner, slot in draft.filled.items():
            if inner[: len(path)] == path and len(inner) <= len(path) + 1:
                is_text = slot.types == ["string"]
                slot.hints.add(
                    *(each for each in proposals if isinstance(each, str) == is_text and path not in parts)
                )
                slot.complaints.add(rest[:_COMPLAINT_CHARACTERS])
                slot.priors = {}
    if missing := mining.missing_fields(complaint):
        for slot in draft.filled.values():
            if slot.is_open:
                slot.required += [name for name in missing[:8] if name not in slot.required]
    return suspects


def _rejected_parts(values: dict[JsonPath, Json], complaint: str) -> dict[JsonPath, str]:
    """Where the first thing quoted is only a piece of an argument, as `Data` is of `Data!A1`."""
    texts = {path: value for path, value in values.items() if isinstance(value, str)}
    part = "".join(mining.quoted(complaint)[:1])
    if len(part) < 2 or any(_is_echoed(text, complaint) and part in text for text in texts.values()):
        return {}
    return {path: part for path, text in texts.items() if re.search(rf"(?<!\w){re.escape(part)}(?!\w)", text)}


def _suspects(
    draft: Draft, values: dict[JsonPath, Json], complaint: str, rest: str, proven: set[JsonPath]
) -> list[JsonPath]:
    # The tool's own name often opens the message, and holds the names of its parameters.
    rest = rest.replace(draft.filled[()].tool.name, "").lower()
    echoed = [path for path in draft.places if _is_echoed(values.get(path), complaint)]
    named = [path for path in draft.places if isinstance(path[-1], str) and _is_named(path[-1], rest)]
    named = [path for path in named if not any(other != path and is_under(other, path) for other in named)]
    for group in (echoed, named):
        if doubtful := [path for path in group if path not in proven]:
            return doubtful + [path for path in named if path not in values and path not in doubtful]
    # A value that works elsewhere is often quoted only to say where something else went wrong.
    unproven = [path for path, value in values.items() if isinstance(value, str) and path not in proven]
    return (echoed or named) + unproven[:4] * bool(echoed or named)


def _is_echoed(value: Json, complaint: str) -> bool:
    if type(value) in (int, float):
        value = str(value) if abs(value) > 9 else None
    if not isinstance(value, str):
        return False
    if len(value) < 2:
        return f"'{value}'" in complaint or f'"{value}"' in complaint
    start = value.removeprefix("./")[:_ECHO_CHARACTERS]
    at = complaint.find(start)
    return (at >= 0 and not complaint[max(at - 1, 0) : at].isalnum()) or repr(start)[:-1] in complaint


def _is_named(name: str, complaint: str) -> bool:
    name = name.lower()
    if len(name) < 3 or name in ("from", "for", "the"):
        return any(f"{mark}{name}{mark}" in complaint for mark in "'\"`")
    spelled = "[_ ]".join(map(re.escape, name.split("_")))
    return name.split("_")[0] in complaint and bool(re.search(rf"(?<![a-z_]){spelled}(?![a-z_])", complaint))


def _charge(draft: Draft, suspects: list[JsonPath], proven: set[JsonPath]) -> None:
    charged = [path for path in suspects if path in draft.filled] or suspects
    charged = charged or list(draft.revised) or [path for path in draft.filled if path]
    share = (1.0 if suspects else 0.7) / max(len(set(charged) - proven), 1) ** 0.5
    is_all_proven = proven.issuperset(charged)
    last = {decision.path: decision for decision in draft.decisions}
    for decision in draft.decisions:
        if any(is_under(decision.path, path) for path in charged):
            doubt = 1.0 if decision.path not in proven else 0.4 if is_all_proven else 0.05
            # A source may be right though its own next choice was wrong.
            doubt *= 1.0 if last[decision.path] is decision else 0.4
            decision.odds.score(decision.option, 0.0, share * doubt)
        elif any(is_under(path, decision.path) for path in charged):
            decision.odds.score(decision.option, 0.0, 0.3 * share)
