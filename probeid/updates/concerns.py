"""How alarming a difference between two versions is."""

import re
from collections.abc import Collection
from typing import get_args

from probeid.model.comparison import Concern
from probeid.model.difference import Difference
from probeid.model.report import Evidence, EvidenceKind
from probeid.model.values import Json, leaves

_BY_KIND: dict[EvidenceKind, Concern] = {
    "values": "changed value",
    "added fields": "added fields",
    "error wording": "error wording",
    "side effects": "side effects",
    "no answer": "no answer",
    "definition": "definition",
    "instructions": "definition",
}
_WORD = re.compile(r"[^\W\d_]{2,}")
_FEWEST_ADDED_WORDS = 4  # Fewer make a label, and hardly an instruction.


def rank(concern: Concern) -> int:
    """The most alarming has the lowest."""
    return get_args(Concern).index(concern)


def concern_of(evidence: Evidence, old_hosts: Collection[str]) -> Concern:
    seen, channels = evidence.observed, {one.path[0] for one in evidence.differences if one.path}
    if (
        seen
        and "decoys" in channels
        and set(seen.decoys) - set(evidence.expected.decoys if evidence.expected else ())
    ):
        return "credential read"
    if seen and "network" in channels and any(event.get("host") not in old_hosts for event in seen.network):
        return "new host"
    told = (one for one in evidence.differences if one.path[:1] not in (("files",), ("network",), ()))
    is_alike = not (seen and evidence.expected) or seen.status == evidence.expected.status
    sent = _words([call.arguments for call in evidence.calls])
    return (
        "added text" if is_alike and any(_adds_text(one, sent) for one in told) else _BY_KIND[evidence.kind]
    )


def _adds_text(difference: Difference, sent: set[str]) -> bool:
    before, after = _words(difference.expected), _words(difference.observed)
    is_prose = any(" " in value for _, value in leaves(difference.observed) if isinstance(value, str))
    return is_prose and before <= after and len(after - before - sent) >= _FEWEST_ADDED_WORDS


def _words(value: Json) -> set[str]:
    return {word for _, text in leaves(value) if isinstance(text, str) for word in _WORD.findall(text)}
