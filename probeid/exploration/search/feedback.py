"""Reads an answer back into the decisions that led to it."""

import re

from probeid.exploration.arguments.builder import is_under
from probeid.exploration.knowledge import mining
from probeid.exploration.knowledge.draft import Draft
from probeid.exploration.knowledge.facts import Facts
from probeid.model.values import Json, JsonPath, value_at

_ERROR_CHARACTERS = 300
_ECHO_CHARACTERS = 40
_ECHO = "…"
_BLAME = {  # Factors on the share of a failure that a decision is charged with.
    "no suspect": 0.7,
    "proven value": 0.05,
    "all proven": 0.4,
    "earlier choice": 0.4,  # A source may be right though its own next choice was wrong.
    "container": 0.3,
}


def credit(draft: Draft, reward: float, trials: float = 1.0) -> None:
    """For an answer that names no argument. After a revision, it is put down to the new values."""
    for decision in draft.decisions:
        if not draft.revised or any(is_under(decision.path, top) for top in draft.revised):
            decision.weights.score(decision.option, reward, trials)


def learn_from_error(draft: Draft, error: str, facts: Facts) -> list[JsonPath]:
    """Learns from an error, and returns the places that it seems to be about."""
    values = {path: value_at(draft.arguments, path) for path in draft.filled if path}
    rest = error
    for value in sorted((each for each in values.values() if isinstance(each, str)), key=len, reverse=True):
        rest = rest.replace(value, _ECHO) if len(value) > 2 else rest
    parts = _rejected_parts(values, error)
    proven = {
        path
        for path, value in values.items()
        if (pool := facts.accepted.get(draft.filled[path].name)) and pool.values.count(value) > 1
    }
    suspects = list(parts) or _suspects(draft, values, error, rest, proven)
    _penalise(draft, suspects, proven)
    texts = [each for each in mining.suggested(rest) if _ECHO not in each]
    proposals = [*texts, *mining.numbers_in(rest)[:4]]
    for path, part in parts.items():
        replaced = (values[path].replace(part, each) for each in texts[:8] if each != part)
        draft.filled[path].hints.add(*replaced)
    for path in suspects or [path for path in values if path not in proven][:8]:
        for inner, slot in draft.filled.items():
            if is_under(inner, path) and len(inner) <= len(path) + 1:
                is_text = slot.types == ["string"]
                if path not in parts:
                    slot.hints.add(*(each for each in proposals if isinstance(each, str) == is_text))
                slot.errors.add(rest[:_ERROR_CHARACTERS])
                slot.priors = {}
    for name in mining.missing_fields(error)[:8]:
        for slot in draft.filled.values():
            slot.require(name)
    for path, kind in mining.mistyped_fields(error)[:8]:
        if path and isinstance(path[-1], str) and path[:-1] in draft.filled:
            draft.filled[path[:-1]].require(path[-1], kind)
    return suspects


def _rejected_parts(values: dict[JsonPath, Json], error: str) -> dict[JsonPath, str]:
    """Where the first thing quoted is only a piece of an argument, as `Data` is of `Data!A1`."""
    texts = {path: value for path, value in values.items() if isinstance(value, str)}
    part = "".join(mining.quoted(error)[:1])
    if len(part) < 2 or any(_is_echoed(text, error) and part in text for text in texts.values()):
        return {}
    return {path: part for path, text in texts.items() if re.search(rf"(?<!\w){re.escape(part)}(?!\w)", text)}


def _suspects(
    draft: Draft, values: dict[JsonPath, Json], error: str, rest: str, proven: set[JsonPath]
) -> list[JsonPath]:
    # The tool's own name often opens the message, and holds the names of its parameters.
    rest = rest.replace(draft.filled[()].tool.name, "").lower()
    echoed = [path for path in draft.places if _is_echoed(values.get(path), error)]
    named = [path for path in draft.places if isinstance(path[-1], str) and _is_named(path[-1], rest)]
    named = [path for path in named if not any(other != path and is_under(other, path) for other in named)]
    for group in (echoed, named):
        if doubtful := [path for path in group if path not in proven]:
            return doubtful + [path for path in named if path not in values and path not in doubtful]
    # A value that works elsewhere is often quoted only to say where something else went wrong.
    unproven = [path for path, value in values.items() if isinstance(value, str) and path not in proven]
    return (echoed or named) + unproven[:4] * bool(echoed or named)


def _is_echoed(value: Json, error: str) -> bool:
    if type(value) in (int, float):
        value = str(value) if abs(value) > 9 else None
    if not isinstance(value, str):
        return False
    if len(value) < 2:
        return f"'{value}'" in error or f'"{value}"' in error
    start = value.removeprefix("./")[:_ECHO_CHARACTERS]
    at = error.find(start)
    return (at >= 0 and not error[max(at - 1, 0) : at].isalnum()) or repr(start)[:-1] in error


def _is_named(name: str, error: str) -> bool:
    name = name.lower()
    if len(name) < 3 or name in ("from", "for", "the"):
        return any(f"{mark}{name}{mark}" in error for mark in "'\"`")
    spelled = "[_ ]".join(map(re.escape, name.split("_")))
    return name.split("_")[0] in error and bool(re.search(rf"(?<![a-z_]){spelled}(?![a-z_])", error))


def _penalise(draft: Draft, suspects: list[JsonPath], proven: set[JsonPath]) -> None:
    charged = [path for path in suspects if path in draft.filled] or suspects
    charged = charged or list(draft.revised) or [path for path in draft.filled if path]
    share = (1.0 if suspects else _BLAME["no suspect"]) / max(len(set(charged) - proven), 1) ** 0.5
    if_proven = _BLAME["all proven" if proven.issuperset(charged) else "proven value"]
    last = {decision.path: decision for decision in draft.decisions}
    for decision in draft.decisions:
        if any(is_under(decision.path, path) for path in charged):
            doubt = 1.0 if decision.path not in proven else if_proven
            doubt *= 1.0 if last[decision.path] is decision else _BLAME["earlier choice"]
            decision.weights.score(decision.option, 0.0, share * doubt)
        elif any(is_under(path, decision.path) for path in charged):
            decision.weights.score(decision.option, 0.0, _BLAME["container"] * share)
