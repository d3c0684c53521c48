"""Reads an answer: whether the tool did its job, and which kind of answer it gave."""

import re
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import PurePosixPath
from typing import Literal

from probeid import limits
from probeid.model.calls import Observation
from probeid.model.values import Json, JsonObject, JsonPath, leaves

_SHORT_TEXT = 240
_OPENS_WITH_FAILURE = re.compile(
    r"\W*(?:(?:[\w.]+ ){0,3}\w*(?:error|exception|failure|failed)\s*[:(-]"
    r"|(?:error|failed|invalid|unknown|unsupported|unable|cannot|can't|could not|couldn't|fatal|traceback"
    r"|missing|unauthori[sz]ed|forbidden|denied|sorry)\b(?![,_.-]\w))|\s*❌|\S+: error\b",
    re.IGNORECASE,
)
_TELLS_OF_FAILURE = re.compile(
    r"\b(?:not found|(?:does not|doesn't|already) exists?|no such|(?:access|permission) denied|invalid date"
    r"|(?:is|are) (?:required|invalid|not (?:a )?valid)|not (?:allowed|supported|permitted)|must be"
    r"|(?-i:NaN))\b",
    re.IGNORECASE,
)
_NOTHING = re.compile(r"\W*(?:null|none|no\b.{0,60}|.{0,40}\b0 (?:results|matches|items|rows)\b.*)?\W*", re.I)
_VERDICT = re.compile(r"success|ok|error|failed|failure|(?:\w{1,30}[_ ])?not[_ ]found|invalid\w*", re.I)
_QUOTED = re.compile(r"'[^'\n]*'|\"[^\"\n]*\"|`[^`\n]*`|\S*[/\\\d]\S*")


def label(observation: Observation) -> Literal["real", "error"]:
    """`error` also covers failures that do not set `isError`."""
    if observation.status not in ("ok", "error", "rejected"):
        return "error"
    return "real" if observation.status == "ok" and not _reports_failure(observation) else "error"


def is_empty(observation: Observation) -> bool:
    """Whether the answer is `[]`, "no matches" or the like, and the call did nothing else."""
    if observation.files or observation.network:
        return False
    values = [value for _, value in payload(observation)]
    if any(value == [] for value in values):
        return not any(isinstance(value, str) and value for value in values)
    return all(value in (None, {}) or _says_nothing(value) for value in values)


def _says_nothing(value: Json) -> bool:
    # On a long run of spaces or dashes the pattern would take quadratic time.
    return isinstance(value, str) and len(value) <= _SHORT_TEXT and bool(_NOTHING.fullmatch(value))


def payload(observation: Observation) -> Iterator[tuple[JsonPath, Json]]:
    """The first leaves of the output, less the protocol's own tags."""
    for path, value in islice(leaves(observation.output), limits.LABELLING_VALUES):
        is_tag = len(path) == 3 and path[0] == "content" and path[2] == "type"
        if not (is_tag or (path == ("content",) and "structuredContent" in observation.output)):
            yield path, value


def message(observation: Observation) -> str:
    """The text of an answer, for reading what an error complains of."""
    texts = dict.fromkeys(value for _, value in payload(observation) if isinstance(value, str))
    return "\n".join(texts)[: limits.MINED_CHARACTERS]


def answer_kind(observation: Observation, arguments: JsonObject, fixture_paths: Collection[str]) -> str:
    """Equal for answers that probably took the same branch: the shape, without the data."""
    text = message(observation)[:600]
    echoes = {value for _, value in leaves(arguments) if isinstance(value, str) and len(value) > 1}
    for echo in sorted(echoes, key=len, reverse=True):
        text = text.replace(echo, "")
    if label(observation) == "error":
        return f"{observation.status} {_wording(text, 10)}"
    fields = {(_field(path), type(value).__name__) for path, value in payload(observation)}
    effects = {
        ("deleted" if content is None else "changed" if path in fixture_paths else "made")
        + PurePosixPath(path).suffix[:5] * (len(observation.files) == 1)
        for path, content in observation.files.items()
    }
    requests = {f"{event.get('kind')} {event.get('method')}" for event in observation.network}
    is_prose = not any("$json" in field for field, _ in fields)
    wording = (_wording(text, 2), min(text.count("\n"), 16).bit_length() // 2) if is_prose else ()
    return repr((sorted(fields), sorted(effects), sorted(requests), wording))


def _field(path: JsonPath) -> str:
    return ".".join(key for key in path[:7] if isinstance(key, str))


def _wording(text: str, words: int) -> str:
    return " ".join(re.findall(r"[A-Za-z]{2,}", _QUOTED.sub(" ", text))[:words])


def _reports_failure(observation: Observation) -> bool:
    values = list(payload(observation))
    flags = {flag for path, value in values if (flag := _success_flag(path, value)) is not None}
    if flags:
        return True not in flags
    texts = [value for path, value in values if path[-1:] == ("text",) and len(path) == 3]
    if not texts or not isinstance(texts[0], str):
        return False
    text = texts[0]
    is_remark = len(text) <= _SHORT_TEXT and text.strip().count("\n") <= 1
    return bool(
        _OPENS_WITH_FAILURE.match(text[:_SHORT_TEXT]) or (is_remark and _TELLS_OF_FAILURE.search(text))
    )


def _success_flag(path: JsonPath, value: Json) -> bool | None:
    """What one field says of success. A batch counts as real if any of its parts succeeded."""
    keys = [key.lower() for key in path if isinstance(key, str)]
    if not keys or len(keys) > 6:
        return None
    if keys[-1] in ("success", "ok", "succeeded") and isinstance(value, bool):
        return value
    if keys[-1] == "status" and isinstance(value, str) and _VERDICT.fullmatch(value):
        return value.lower() in ("success", "ok")
    if value and not {"error", "iserror"}.isdisjoint(keys):
        return False
    return None
