"""Recognises an answer that only asks the client to slow down."""

import hashlib
import re
from collections.abc import Collection

from probeid.compare.outcome import message
from probeid.model.calls import Observation
from probeid.model.values import JsonObject, stable_json

_MOST_CHARACTERS = 2_000
_NOTICE = re.compile(
    r"rate.?limit\w*.{0,24}(exceed|reach|hit|error|try|wait)|(exceed|reach|hit)\w*.{0,40}rate.?limit|rate.?limited"
    r"|too.?many.?(requests|calls)|throttled|quota.{0,12}exceeded|resource.?exhausted|slow.?down"
    r"|(request|call|usage) limit.{0,12}(exceed|reach)|(HTTP|status|error)\W{0,3}429\b",
    re.IGNORECASE,
)
_NUMBER = r"(\d{1,6}(?:\.\d+)?)"
_WAIT = re.compile(
    rf"(?:retry|again|wait|resets?)\D{{0,16}}{_NUMBER} ?(ms|milli|min|s\b|sec)"
    rf"|retry.?after\W{{1,5}}{_NUMBER}",
    re.IGNORECASE,
)
_SECONDS = {"ms": 1e-3, "milli": 1e-3, "min": 60}
_ID = re.compile(r"\b[\da-f-]*\d[\da-f-]*\b", re.IGNORECASE)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\x00-\x7f]")
# Too few to tell an agent anything else.
_PLAIN_WORDS = frozenset(
    """a after again allowed an and api are at been before being call calls client code content current
    data day detail details down error exceeded exhausted failed false few for has have hit hour http in
    is json key later limit limited limiting limits many max maximum message milliseconds minute minutes
    moment ms null of ok or per please quota rate ratelimit reached reason remaining request requests
    reset resets resource result retry retrying s sec second seconds server shortly slow status
    structured success t text the this throttled to too tool true try trying type wait was window you
    your z""".split()  # noqa: SIM905
)


def is_notice(seen: Observation, arguments: JsonObject) -> bool:
    """An answer that passes on a reply of ours, or echoes its arguments, is the tool's own."""
    if any(event["kind"] == "http" for event in seen.network):
        return False
    if not _NOTICE.search(message(seen)[:_MOST_CHARACTERS]):
        return False
    return len(stable_json(seen.output)) <= _MOST_CHARACTERS and not _NOTICE.search(stable_json(arguments))


def wording_of(notice: Observation) -> str:
    """A digest that leaves out its numbers and ids."""
    return hashlib.sha256(" ".join(_words(notice)).encode(errors="surrogatepass")).hexdigest()[:32]


def says_nothing_else(notice: Observation, admitted: Collection[str]) -> bool:
    """Only such a notice may be set aside, since an agent would have read it."""
    is_known = _PLAIN_WORDS.issuperset(_words(notice)) or wording_of(notice) in admitted
    return is_known and not notice.has_side_effects


def seconds_asked(notice: Observation) -> float | None:
    found = _WAIT.search(stable_json(notice.output))
    return float(found[1] or found[3]) * _SECONDS.get((found[2] or "").lower(), 1) if found else None


def _words(notice: Observation) -> list[str]:
    return [
        word.lower()
        for word in _WORD.findall(
            _ID.sub(" ", stable_json(notice.output)[:_MOST_CHARACTERS].replace("\\n", " "))
        )
    ]
