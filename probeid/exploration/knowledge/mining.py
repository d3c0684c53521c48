"""Finds likely argument values in prose: descriptions, instructions and error messages."""

import re
from functools import lru_cache
from itertools import pairwise

from probeid import limits
from probeid.model.values import JsonPath

_FILLER = frozenset(
    "a an and are as at be by default e eg etc for from g if in is it not of on or the this to with".split()  # noqa: SIM905
)
_QUOTED = re.compile(r"(?<!\w)'([^'\n]{1,200})'(?!\w)|\"([^\"\n]{1,200})\"|`([^`\n]{1,200})`")
_LISTED = re.compile(
    r"(?:\be\.g\.?|\b(?:for example|for instance|such as|like|one of|did you mean|defaults? to|must be|try)\b"
    r"|\b(?:examples?|default|available|valid|allowed|supported|expected|options|choices|accepts|known|choose)"
    r"\b[\w ]{0,30}?(?::| are\b| is\b| from\b))[:,\s]*([^\n]{1,1500})",
    re.IGNORECASE,
)
_BRACKETED = re.compile(
    r"[(\[]([^()\[\]\n]{1,300}[,|][^()\[\]\n]{1,300})[)\]]|: ((?:[\w-]{1,30}, ){2}[^\n]{1,600})"
)
_BULLET = re.compile(r"^[ \t]{0,12}[-*•] +([\w./-]{1,40})", re.MULTILINE)
_SEPARATOR = re.compile(r"[,|;]|\s(?:or|and)\s")
_TYPED_FIELD = re.compile(
    r"\b([A-Za-z_]\w{0,40})['\"`]?(?: \(|: )(?:optional,? )?(str|float|int|num|bool|list|array|dict|object)"
)
_KEY = re.compile(r"['\"]([A-Za-z_]\w{0,40})['\"]\s?:|^[ \t]{0,12}[-*•] +`?([a-z_]\w{0,40})`?:", re.MULTILINE)
_KEY_LIST = re.compile(
    r"\b(?:keys|fields|properties|with|contains?|containing|has|have)\b:? ([^\n.]{1,200})|\{([\w, ]+)\}"
)
_MISSING = re.compile(
    r"(?:required|missing)[\w ]{0,30}?:? ['\"`]([\w.]+)|['\"`]?(\w{1,40})['\"`]? is (?:a )?required"
    r"|(\w{1,40})\n\s+Field required|KeyError:? '(\w+)'|(?:Required|undefined) at ([\w.]+)"
    r"|missing (?:required )?(?:field|key|argument|parameter|property):? (\w+)",
    re.IGNORECASE,
)
_ZOD_ISSUE = re.compile(r'"expected": "(\w+)"[^{}]{0,200}?"path": \[([^\]]{1,400})\]')
_TYPE_NAMES = {"str": "string", "float": "number", "num": "number", "int": "integer", "bool": "boolean"}
_TYPE_NAMES |= {"list": "array", "array": "array", "dict": "object", "object": "object"}


@lru_cache(maxsize=4096)
def words(text: str) -> frozenset[str]:
    """Lower case and singular. Neighbours also count as one word, so "time zones" gives `timezone`."""
    parts = re.findall(r"[A-Z]?[a-z]+\d*|[A-Z]+(?![a-z])\d*", text[: limits.MINED_CHARACTERS])
    found = [_singular(part.lower()) for part in parts]
    return frozenset([*found, *map("".join, pairwise(found))]) - _FILLER


def _singular(word: str) -> str:
    if len(word) > 4 and word.endswith(("ies", "ches", "xes", "sses")):
        return word[:-3] + "y" if word.endswith("ies") else word[:-2]
    is_plural = len(word) > 2 and word.endswith("s") and not word.endswith(("ss", "us", "is"))
    return word[:-1] if is_plural else word


def quoted(text: str) -> list[str]:
    return [match[match.lastindex or 0] for match in _QUOTED.finditer(text[: limits.MINED_CHARACTERS])]


def suggested(text: str) -> list[str]:
    """What the text quotes, lists or gives as an example."""
    text = text[: limits.MINED_CHARACTERS]
    found = quoted(text) + _BULLET.findall(text)
    lists = _LISTED.findall(text) + ["".join(groups) for groups in _BRACKETED.findall(text)]
    for listed in lists:
        if not _QUOTED.search(listed):
            found += map(_trimmed, _SEPARATOR.split(listed.split(". ")[0]))
    return [each for each in dict.fromkeys(found) if each and each.lower() not in _FILLER and each != "e.g"]


def _trimmed(item: str) -> str:
    item = item.strip(" .[]{}").removeprefix("or ").removeprefix("and ")
    if item.count("(") != item.count(")"):
        item = item.split(")")[0].split(" (")[0]
    return item if item.count(" ") <= 5 else ""


def numbers_in(text: str) -> list[float]:
    found = re.findall(r"(?<![\w.])-?\d{1,12}(?:\.\d{1,9})?(?!\w)", text[: limits.MINED_CHARACTERS])
    return [float(each) if "." in each else int(each) for each in found]


def described_fields(text: str) -> dict[str, dict[str, str]]:
    """Schemas for the fields of an object that only prose describes."""
    text = text[: limits.MINED_CHARACTERS]
    typed = {name: {"type": _TYPE_NAMES[kind]} for name, kind in _TYPED_FIELD.findall(text)}
    names = ["".join(groups) for groups in _KEY.findall(text)]
    if not typed and not names:
        for groups in _KEY_LIST.findall(text):
            items = [item.strip(" '\"`").removeprefix("and ") for item in _SEPARATOR.split("".join(groups))]
            fields = [item for item in items if item.isidentifier()]
            names += fields if len(fields) > 1 else []
    return {name: {} for name in names} | typed


def missing_fields(error: str) -> list[str]:
    found = _MISSING.findall(error[: limits.MINED_CHARACTERS])
    return ["".join(groups).rpartition(".")[2] for groups in found]


def mistyped_fields(error: str) -> list[tuple[JsonPath, str]]:
    """The paths in a list of zod's issues, each with the type that it wants."""
    found = _ZOD_ISSUE.findall(error[: limits.MINED_CHARACTERS])
    return [
        (tuple(name or int(index) for name, index in re.findall(r'"([^"]+)"|(\d{1,6})', path)), kind)
        for kind, path in found
    ]


def about_parameter(name: str, description: str) -> str:
    """What a tool's description says of one parameter, as docstrings do under `Args:`."""
    line = rf"^[ \t*-]{{0,12}}(?::param )?`?{re.escape(name)}`?(?: \([^)\n]*\))? ?[:-] (.*)"
    match = re.search(line, description[: limits.MINED_CHARACTERS], re.MULTILINE)
    return match[1] if match else ""
