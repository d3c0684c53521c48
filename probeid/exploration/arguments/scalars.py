"""Fills one place with text, a number or a flag, from whichever source has been working there."""

import re
from collections.abc import Callable
from random import Random

from probeid import limits
from probeid.exploration import vocabulary
from probeid.exploration.arguments import numbers, patterns
from probeid.exploration.knowledge import mining
from probeid.exploration.knowledge.draft import Draw
from probeid.exploration.knowledge.facts import Facts
from probeid.exploration.knowledge.harm import is_safe
from probeid.exploration.knowledge.reserved import HOST, confined
from probeid.exploration.knowledge.slot import Slot
from probeid.exploration.knowledge.weights import STRONG_PRIOR
from probeid.model.values import Json

_TRIES = 10
_OPERATIONS = frozenset({"tool", "operation", "method", "op", "action"})


def make(draw: Draw) -> Json:
    slot = draw.slot
    if slot.types == ["boolean"]:
        return draw.among("flag", "yes", "no") == "yes"
    if slot.types not in (["string"], ["number"], ["integer"]):
        return None
    slot.priors = slot.priors or _priors(slot)
    start = len(draw.decisions)
    if draw.scene and draw.scene.groups and not numbers.is_wait(slot):
        value = _from_scene(draw, draw.scene)
        if value is not None and slot.fits(value) and is_safe(draw, value):
            return value
        del draw.decisions[start + (draw.decisions[start].option == "ignore") :]
    priors = dict(slot.priors)
    if not draw.origin:
        priors.pop("origin", None)
    start = len(draw.decisions)
    for _ in range(_TRIES):
        source = draw.choose("source", priors)
        value = _from(draw, source)
        if value is not None and slot.fits(value) and is_safe(draw, value):
            return value
        del draw.decisions[start:]
        priors[source] /= 50
        if value is None and len(priors) > 1:
            del priors[source]
    return _last_resort(draw)


def _from(draw: Draw, source: str) -> Json:
    is_text = draw.slot.types == ["string"]
    if source in _KNOWN:
        value = _KNOWN[source](draw)
    else:
        value = vocabulary.make(draw, source) if is_text else numbers.make(draw, source)
    if is_text and type(value) in (int, float):
        value = str(value)
    return confined(value[: limits.PROBE_CHARACTERS]) if isinstance(value, str) else value


def _last_resort(draw: Draw) -> Json:
    slot, rng = draw.slot, draw.rng
    if slot.types != ["string"]:
        return numbers.make(draw, "few")
    least = min(int(slot.schema.get("minLength", 0)), limits.PROBE_CHARACTERS)
    most = max(min(int(slot.schema.get("maxLength", least + 12)), least + 12), least)
    text = "".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=rng.randint(least, most)))
    for _ in range(_TRIES if "pattern" in slot.schema else 0):
        text = patterns.matching(slot.schema["pattern"], rng, rng.choice((2, most))).ljust(least, "a")
        if slot.fits(text):
            break
    return text if is_safe(draw, text) else f"{rng.randrange(1000)}.{HOST}".rjust(least, "a")


def _priors(slot: Slot) -> dict[str, float]:
    if numbers.is_wait(slot):
        return numbers.priors(slot)
    found = {"declared": 1.5 * bool(slot.declared), "hinted": STRONG_PRIOR * bool(slot.hints)}
    if slot.types == ["string"]:
        found |= vocabulary.priors(slot) | {
            "accepted": 4.0,
            "seen": STRONG_PRIOR if slot.is_identifier else 3.0,
            "in file": 2.0,
            "varied": 1.5,
            "suggested": STRONG_PRIOR * bool(slot.suggested),
            "pattern": STRONG_PRIOR * ("pattern" in slot.schema),
            "origin": STRONG_PRIOR,
            "tool": 0.02 if slot.words.isdisjoint(_OPERATIONS) else 3.0,
            "mentioned": 0.6,
            "launched": 0.5,
            "described": 0.1 * bool(slot.text),
            "repeated": 0.1,
        }
    else:
        found |= numbers.priors(slot) | {
            "accepted": 0.5,
            "seen": 6.0 if slot.is_identifier else 0.2,
            "described": 0.5 * bool(slot.text),
        }
    return {source: prior for source, prior in found.items() if prior}


def _from_scene(draw: Draw, scene: Facts) -> Json:
    """Decided apart from the other sources, whose record was earned with no scene or in another."""
    slot = draw.slot
    is_shared, is_text = slot.name in scene.accepted, slot.types == ["string"]
    readiness = 8.0 if slot.is_identifier else (5.0 if is_shared else 1.5) if is_text else 0.2
    if draw.choose("scene", {"use": readiness, "ignore": 1.0}) == "ignore":
        return None
    if is_shared and draw.choose("earlier", {"given": 3.0, "seen": 1.0}) == "given":
        return _accepted(draw, scene)
    return _seen(draw, scene, "earlier group")


def _any(values: list[Json], rng: Random) -> Json:
    return rng.choice(values) if values else None


def _tested(draw: Draw, question: str, values: list[Json]) -> Json:
    """Much of what is mined from prose is chaff, so each value has a record of its own."""
    by_text = {str(value): value for value in values}
    return by_text[draw.among(question, *by_text)] if values else None


def _accepted(draw: Draw, facts: Facts | None) -> Json:
    pool = facts.accepted.get(draw.slot.name) if facts else None
    return pool.pick(draw.rng) if pool else None


def _seen(draw: Draw, facts: Facts | None, question: str) -> Json:
    is_text = draw.slot.types == ["string"]
    groups = {label: each for label, each in facts.groups.items() if each.is_text == is_text} if facts else {}
    if not groups:
        return None
    known = draw.slot.affinities
    known.update({label: groups[label].affinity(draw.slot) for label in groups if label not in known})
    return groups[draw.choose(question, {label: known[label] for label in groups})].values.pick(draw.rng)


def _in_file(draw: Draw) -> Json:
    """A piece of the file that another argument names."""
    named = [path for path in map(draw.world.relative, draw.others) if path in draw.world.contents]
    if not named:
        return None
    path = draw.rng.choice(named)
    if lines := draw.world.texts.get(path, "").splitlines():
        line = draw.rng.choice(lines)
        start = draw.rng.randrange(len(line) // 2 + 1)
        piece = draw.among("piece", "line", "part", "field")
        if piece != "field":
            return line if piece == "line" else line[start : start + draw.rng.randint(3, 20)]
    return _seen(draw, draw.world.contents[path], "part of file")


def _varied(draw: Draw) -> Json:
    """Something close to a value that works or was proposed: a new case of the same kind, or a near miss."""
    rng, slot = draw.rng, draw.slot
    bases = [_accepted(draw, draw.world.facts), _any(slot.suggested, rng), _any(slot.declared, rng)]
    base = _any([each for each in bases if isinstance(each, str) and each], rng)
    if base is None:
        return None
    change = draw.choose("change", {"digits": 4, "case": 0.5, "cut": 0.5, "extend": 1, "pad": 0.2})
    if change == "digits" and re.search("[0-9]", base):
        return re.sub("[0-9]", lambda match: rng.choice((match[0], str(rng.randint(1, 9)))), base)
    if change == "case":
        return rng.choice((base.upper(), base.lower(), base.title()))
    if change == "cut":
        return base[: rng.randint(len(base) // 2, len(base) - 1)]
    return (
        f" {base} " if change == "pad" else base + rng.choice(("", "_", "-", " ")) + str(rng.randrange(1000))
    )


def _described(draw: Draw) -> Json:
    text = draw.slot.text
    is_text = draw.slot.types == ["string"]
    return _any(re.findall(r"[\w/-]{2,}", text) if is_text else mining.numbers_in(text), draw.rng)


def _origin(draw: Draw) -> Json:
    """A batch item often names the single tool that it stands for, or a part of that name."""
    if not draw.origin or not draw.path[1:]:
        return None
    verb, *rest = re.split(r"[_-]", draw.origin, maxsplit=1)
    parts = {"whole": draw.origin, "verb": verb, "rest": "".join(rest)}
    return parts[draw.among("part of name", *parts)]


_KNOWN: dict[str, Callable[[Draw], Json]] = {
    "declared": lambda draw: _any(draw.slot.declared, draw.rng),
    "suggested": lambda draw: _tested(draw, "suggestion", draw.slot.suggested),
    "mentioned": lambda draw: _tested(draw, "mention", draw.slot.tool.suggested + draw.world.instructed),
    "described": _described,
    "hinted": lambda draw: _tested(draw, "hint", draw.slot.hints.values),
    "launched": lambda draw: _tested(draw, "setting", draw.world.launched),
    "accepted": lambda draw: _accepted(draw, draw.world.facts),
    "seen": lambda draw: _seen(draw, draw.world.facts, "group"),
    "in file": _in_file,
    "varied": _varied,
    "repeated": lambda draw: _any(draw.others, draw.rng),
    "origin": _origin,
    "tool": lambda draw: _any([origin for origin, _ in draw.world.facts.records], draw.rng),
    "pattern": lambda draw: patterns.matching(draw.slot.schema["pattern"], draw.rng),
}
