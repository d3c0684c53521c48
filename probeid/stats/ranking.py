"""Ranks candidates by description, with BM25. Anyone can copy a description, so this proves nothing."""

import math
import re
from collections import Counter
from collections.abc import Mapping

# The usual values of Okapi BM25's k1 and b.
SATURATION = 1.5
LENGTH_WEIGHT = 0.75

_CAMEL_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")
# Chinese and Japanese have no spaces, so each of their characters is a term.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_TERM = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")


def rank(intent: str, descriptions: Mapping[str, str]) -> list[tuple[str, float]]:
    """Every candidate with its score, best first. Ties are in the order of the names."""
    documents = {name: Counter(_terms(text)) for name, text in descriptions.items()}
    scores = dict.fromkeys(documents, 0.0)
    total_length = sum(document.total() for document in documents.values())
    for term in _terms(intent):
        holders = {name: document for name, document in documents.items() if term in document}
        rarity = math.log1p((len(documents) - len(holders) + 0.5) / (len(holders) + 0.5))
        for name, document in holders.items():
            relative_length = document.total() * len(documents) / total_length
            damping = SATURATION * (1 - LENGTH_WEIGHT + LENGTH_WEIGHT * relative_length)
            scores[name] += rarity * document[term] * (SATURATION + 1) / (document[term] + damping)
    return sorted(scores.items(), key=lambda item: (-item[1], item[0]))


def _terms(text: str) -> list[str]:
    return _TERM.findall(_CAMEL_BOUNDARY.sub(" ", text).casefold())
