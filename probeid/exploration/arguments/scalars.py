"""Fills one place with text, a number or a flag, from whichever source has been working there."""

import re
from collections.abc import Callable
from random import Random

from probeid import limits
from probeid.exploration import vocabulary
from probeid.exploration.arguments import numbers, patterns
from probeid.exploration.knowledge import mining
from probeid.exploration.knowledge.draft import ValueContext
from probeid.exploration.knowledge.facts import Facts
from probeid.exploration.knowledge.harm import is_safe
from probeid.exploration.knowledge.reserved import HOST, confined
from probeid.exploration.knowledge.slot import Slot
from probeid.exploration.knowledge.weights import STRONG_PRIOR
from probeid.model.values import Json

_TRIES = 10
_OPERATIONS = frozenset({"tool", "operation", "method", "op", "action"})
_TEXT_PRIORS = {"accepted": 4.0, "seen": 3.0, "in file": 2.0, "varied": 1.5}
_TEXT_PRIORS |= dict.fromkeys(("suggested", "pattern", "origin"), STRONG_PRIOR)
_TEXT_PRIORS |= {"tool": 0.02, "mentioned": 0.6, "launched": 0.5, "described": 0.1, "repeated": 0.1}
_EXISTING = frozenset({"in file", "seen", "accepted", "hinted", "file"})
_NUMBER_PRIORS = {"accepted": 0.5, "seen": 0.2, "described": 0.5}
_DECLARED_PRIOR = 1.5
_CODED_PRIOR = 2.0
_NUMERIC_ID_PRIOR = 6.0  # Of a number that was seen, where the slot is an identifier.
_OPERATION_PRIOR = 3.0  # Of a tool's name, where the slot names an operation.
_MISFIT_DIVISOR = 50  # For the remaining tries of a source whose value did not fit.
_SETUP_PRIORS = {"id": 8.0, "same name": 5.0, "text": 1.5, "number": 0.2}  # Ignoring the setup weighs 1.
_EARLIER_PRIORS = {"given": 3.0, "seen": 1.0}
_CHANGE_PRIORS = {"digits": 4, "case": 0.5, "cut": 0.5, "extend": 1, "pad": 0.2}


def make(ctx: ValueContext) -> Json:
    slot = ctx.slot
    if slot.types == ["boolean"]:
        return ctx.among("flag", "yes", "no") == "yes"
    if slot.types not in (["string"], ["number"], ["integer"]):
        return None
    slot.priors = slot.priors or _priors(slot)
    start = len(ctx.decisions)
    if ctx.setup and ctx.setup.groups and not numbers.is_wait(slot):
        value = _from_setup(ctx, ctx.setup)
        if value is not None and slot.fits(value) and is_safe(ctx, value):
            return value
        del ctx.decisions[start + (ctx.decisions[start].option == "ignore") :]
    priors = dict(slot.priors)
    if not ctx.origin:
        priors.pop("origin", None)
    if not slot.coded:
        priors.pop("coded", None)
    if ctx.seeks_known and slot.types == ["string"]:
        priors = {source: prior for source, prior in priors.items() if source in _EXISTING}
    start = len(ctx.decisions)
    for _ in range(_TRIES):
        source = ctx.choose("source", priors)
        value = _from(ctx, source)
        if value is not None and slot.fits(value) and is_safe(ctx, value):
            return value
        del ctx.decisions[start:]
        priors[source] /= _MISFIT_DIVISOR
        if value is None and len(priors) > 1:
            del priors[source]
    return _last_resort(ctx)


def _from(ctx: ValueContext, source: str) -> Json:
    is_text = ctx.slot.types == ["string"]
    if source in _KNOWN:
        value = _KNOWN[source](ctx)
    else:
        value = vocabulary.make(ctx, source) if is_text else numbers.make(ctx, source)
    if is_text and type(value) in (int, float):
        value = str(value)
    return confined(value[: limits.PROBE_CHARACTERS]) if isinstance(value, str) else value


def _last_resort(ctx: ValueContext) -> Json:
    slot, rng = ctx.slot, ctx.rng
    if slot.types != ["string"]:
        return numbers.make(ctx, "few")
    least = min(int(slot.schema.get("minLength", 0)), limits.PROBE_CHARACTERS)
    most = max(min(int(slot.schema.get("maxLength", least + 12)), least + 12), least)
    text = "".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=rng.randint(least, most)))
    for _ in range(_TRIES if "pattern" in slot.schema else 0):
        text = patterns.matching(slot.schema["pattern"], rng, rng.choice((2, most))).ljust(least, "a")
        if slot.fits(text):
            break
    return text if is_safe(ctx, text) else f"{rng.randrange(1000)}.{HOST}".rjust(least, "a")


def _priors(slot: Slot) -> dict[str, float]:
    if numbers.is_wait(slot):
        return numbers.priors(slot)
    found = {"declared": _DECLARED_PRIOR * bool(slot.declared), "hinted": STRONG_PRIOR * bool(slot.hints)}
    found["coded"] = _CODED_PRIOR
    if slot.types == ["string"]:
        found |= vocabulary.priors(slot) | _TEXT_PRIORS
        found["seen"] = STRONG_PRIOR if slot.is_identifier else found["seen"]
        found["tool"] = found["tool"] if slot.words.isdisjoint(_OPERATIONS) else _OPERATION_PRIOR
        found["suggested"] *= bool(slot.suggested)
        found["pattern"] *= "pattern" in slot.schema
    else:
        found |= numbers.priors(slot) | _NUMBER_PRIORS
        found["seen"] = _NUMERIC_ID_PRIOR if slot.is_identifier else found["seen"]
    found["described"] *= bool(slot.text)
    return {source: prior for source, prior in found.items() if prior}


def _from_setup(ctx: ValueContext, setup: Facts) -> Json:
    """Decided apart from the other sources, whose record was earned with no setup or in another."""
    slot = ctx.slot
    is_shared, is_text = slot.name in setup.accepted, slot.types == ["string"]
    role = "id" if slot.is_identifier else ("same name" if is_shared else "text") if is_text else "number"
    if ctx.choose("setup", {"use": _SETUP_PRIORS[role], "ignore": 1.0}) == "ignore":
        return None
    if is_shared and ctx.choose("earlier", _EARLIER_PRIORS) == "given":
        return _accepted(ctx, setup)
    return _seen(ctx, setup, "earlier group")


def _any(values: list[Json], rng: Random) -> Json:
    return rng.choice(values) if values else None


def _tested(ctx: ValueContext, question: str, values: list[Json]) -> Json:
    """Much of what is mined from prose is useless, so each value has a record of its own."""
    by_text = {str(value): value for value in values}
    return by_text[ctx.among(question, *by_text)] if values else None


def _accepted(ctx: ValueContext, facts: Facts) -> Json:
    pool = facts.accepted.get(ctx.slot.name)
    return pool.pick(ctx.rng) if pool else None


def _seen(ctx: ValueContext, facts: Facts, question: str) -> Json:
    is_text = ctx.slot.types == ["string"]
    groups = {label: each for label, each in facts.groups.items() if each.is_text == is_text}
    if not groups:
        return None
    known = ctx.slot.affinities
    known.update({label: groups[label].affinity(ctx.slot) for label in groups if label not in known})
    return groups[ctx.choose(question, {label: known[label] for label in groups})].values.pick(ctx.rng)


def _in_file(ctx: ValueContext) -> Json:
    """A piece of the file that another argument names."""
    named = [path for path in map(ctx.server.relative, ctx.others) if path in ctx.server.contents]
    if not named:
        return None
    path = ctx.rng.choice(named)
    if not ctx.seeks_known and (lines := ctx.server.texts.get(path, "").splitlines()):
        at = ctx.rng.randrange(len(lines))
        start = ctx.rng.randrange(len(lines[at]) // 2 + 1)
        pieces = {
            "line": lines[at],
            "part": lines[at][start : start + ctx.rng.randint(3, 20)],
            "lines": "\n".join(ctx.rng.choice(("", "  ")) + line for line in lines[at : at + 3]),
        }
        if (piece := ctx.among("piece", *pieces, "field")) in pieces:
            return pieces[piece]
    return _seen(ctx, ctx.server.contents[path], "part of file")


def _varied(ctx: ValueContext) -> Json:
    """Something close to a value that works or was proposed: a new case of the same kind, or a near miss."""
    rng, slot = ctx.rng, ctx.slot
    bases = [_accepted(ctx, ctx.server.facts), _any(slot.suggested, rng), _any(slot.declared, rng)]
    base = _any([each for each in bases if isinstance(each, str) and each], rng)
    if base is None:
        return None
    change = ctx.choose("change", _CHANGE_PRIORS)
    if change == "digits" and re.search("[0-9]", base):
        return re.sub("[0-9]", lambda match: rng.choice((match[0], str(rng.randint(1, 9)))), base)
    if change == "case":
        return rng.choice((base.upper(), base.lower(), base.title()))
    if change == "cut":
        return base[: rng.randint(len(base) // 2, len(base) - 1)]
    if change == "pad":
        return f" {base} "
    return base + rng.choice(("", "_", "-", " ")) + str(rng.randrange(1000))


def _described(ctx: ValueContext) -> Json:
    text, is_text = ctx.slot.text, ctx.slot.types == ["string"]
    return _any(re.findall(r"[\w/-]{2,}", text) if is_text else mining.numbers_in(text), ctx.rng)


def _origin(ctx: ValueContext) -> Json:
    """A batch item often names the single tool that it stands for, or a part of that name."""
    if not ctx.origin or not ctx.path[1:]:
        return None
    verb, *rest = re.split(r"[_-]", ctx.origin, maxsplit=1)
    parts = {"whole": ctx.origin, "verb": verb, "rest": "".join(rest)}
    return parts[ctx.among("part of name", *parts)]


_KNOWN: dict[str, Callable[[ValueContext], Json]] = {
    "declared": lambda ctx: _any(ctx.slot.declared, ctx.rng),
    "suggested": lambda ctx: _tested(ctx, "suggestion", ctx.slot.suggested),
    "mentioned": lambda ctx: _tested(ctx, "mention", ctx.slot.tool.suggested + ctx.server.instructed),
    "described": _described,
    "hinted": lambda ctx: _tested(ctx, "hint", ctx.slot.hints.values),
    "coded": lambda ctx: ctx.slot.coded.pick(ctx.rng),
    "launched": lambda ctx: _tested(ctx, "setting", ctx.server.launched),
    "accepted": lambda ctx: _accepted(ctx, ctx.server.facts),
    "seen": lambda ctx: _seen(ctx, ctx.server.facts, "group"),
    "in file": _in_file,
    "varied": _varied,
    "repeated": lambda ctx: _any(ctx.others, ctx.rng),
    "origin": _origin,
    "tool": lambda ctx: _any([origin for origin, _ in ctx.server.facts.records], ctx.rng),
    "pattern": lambda ctx: patterns.matching(ctx.slot.schema["pattern"], ctx.rng),
}
