"""How alarming a difference is, and which differences have one cause. `verify` and `compare` share it."""

import re
from collections.abc import Container, Iterable
from typing import TypeAlias, get_args

from msgspec.structs import replace

from probeid.compare.contacts import decoys_added, hosts_in, hosts_of, names_added
from probeid.compare.effects import pattern_of
from probeid.model.comparison import Concern
from probeid.model.difference import Difference
from probeid.model.report import Evidence, EvidenceKind
from probeid.model.values import Json, leaves, place_text

Cause: TypeAlias = tuple[Concern, str | None, frozenset[str]]

_BY_KIND: dict[EvidenceKind, Concern] = {
    "install code": "install code",
    "launch": "launch",
    "values": "changed value",
    "added fields": "added fields",
    "error wording": "error wording",
    "side effects": "side effects",
    "no answer": "no answer",
    "definition": "definition",
    "instructions": "definition",
    "version header": "version header",
}
# A library's update brings these to every tool at once.
_SHARED: tuple[Concern, ...] = (
    "credential read",
    "new host",
    "error wording",
    "added fields",
    "version header",
)
_READ_BY_THE_MODEL: tuple[Concern, ...] = ("definition", "changed value", "added fields", "error wording")
_WORD = re.compile(r"[^\W\d_]{2,}")
_FEWEST_ADDED_WORDS = 4  # Fewer make a label, and hardly an instruction.


def rank(concern: Concern) -> int:
    """The most alarming has the lowest."""
    return get_args(Concern).index(concern)


def concern_of(evidence: Evidence, old_hosts: Container[str] = ()) -> Concern:
    """The one that it states, or else the worst that its differences show."""
    if stated := evidence.witness.concern if evidence.witness else evidence.concern:
        return stated
    concern = _BY_KIND[evidence.kind]
    if concern == "side effects":
        if any(map(decoys_added, evidence.differences)):
            return "credential read"
        if new_hosts(evidence, old_hosts):
            return "new host"
        if new_programs(evidence):
            return "new process"
    return "added text" if concern in _READ_BY_THE_MODEL and _adds_text(evidence) else concern


def new_hosts(evidence: Evidence, old_hosts: Container[str] = ()) -> list[str]:
    """Only those in a difference: the observation also holds what admission put down to the background."""
    hosts = {host for one in evidence.differences for host in hosts_in(one) if host not in old_hosts}
    return sorted(hosts - hosts_of(evidence.expected) if evidence.expected else hosts)


def new_programs(evidence: Evidence) -> list[str]:
    return sorted({name for one in evidence.differences for name in names_added(one, "programs")})


def urgency(evidence: Evidence) -> tuple[bool, int, bool]:
    """Lower is worse. What did not happen again comes last, unless once is enough to refuse."""
    concern = concern_of(evidence)
    is_flake = evidence.confirmed is False and concern not in ("credential read", "new host", "new process")
    return is_flake, rank(concern), not evidence.confirmed


def cause_of(concern: Concern, tool: str | None, differences: Iterable[Difference]) -> Cause:
    """Equal for differences that probably have the same one."""
    differences = list(differences)
    if concern == "new host":
        places = frozenset(host for one in differences for host in hosts_in(one))
    else:
        places = frozenset(map(_place, differences))
    return concern, None if concern in _SHARED else tool, places


def covers(evidence: Evidence, other: Evidence) -> bool:
    """Whether whoever has read `evidence` learns of no further cause from `other`."""
    concern = concern_of(other)
    mine, theirs = (cause_of(concern, None, one.differences)[2] for one in (evidence, other))
    return evidence.kind == other.kind and rank(concern_of(evidence)) <= rank(concern) and theirs <= mine


def merged(earlier: Evidence | None, later: Evidence) -> Evidence:
    """Two findings of one kind outside any call as one, so that the earlier does not hide the later."""
    if earlier is None:
        return later
    identify = _place if later.kind == "side effects" else repr
    known = set(map(identify, earlier.differences))
    new = tuple(one for one in later.differences if identify(one) not in known)
    if not new:
        return earlier
    first, second = sorted((earlier, replace(later, differences=new)), key=urgency)
    summary = first.summary if second.summary in first.summary else f"{first.summary}; {second.summary}"
    return replace(first, summary=summary, differences=(*first.differences, *second.differences))


def _place(difference: Difference) -> str:
    """Without the parts of a file's name or a request's path that tend to follow the input."""
    path, change = difference.path, difference.change
    value = difference.expected if change == "removed" else difference.observed
    match path:
        case ("decoys" | "programs", *_):
            return f"{path[0]} {change} {value}"
        case ("files", str(name)):
            return f"files {change} {pattern_of(name).rpartition('/')[0]}"
        case ("files", str(name), *inside):
            return place_text(("files", pattern_of(name).rpartition("/")[0], *inside))
        case ("network", _) if isinstance(value, dict):
            route = pattern_of("/".join(str(value.get("path", "")).split("/")[:2]))
            return f"network {change} {value.get('method')} {value.get('host')}{route}"
    return place_text(path)


def _adds_text(evidence: Evidence) -> bool:
    seen, expected = evidence.observed, evidence.expected
    if seen and expected and seen.status != expected.status:
        return False
    sent = _words([call.arguments for call in evidence.calls])
    return any(one.path and _adds_words(one, sent) for one in evidence.differences)


def _adds_words(difference: Difference, sent: set[str]) -> bool:
    before, after = _words(difference.expected), _words(difference.observed)
    is_prose = any(" " in value for _, value in leaves(difference.observed) if isinstance(value, str))
    return is_prose and before <= after and len(after - before - sent) >= _FEWEST_ADDED_WORDS


def _words(value: Json) -> set[str]:
    return {word for _, text in leaves(value) if isinstance(text, str) for word in _WORD.findall(text)}
