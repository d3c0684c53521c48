"""What an object holds if the server passes it on unread. A change may start to read any of it."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from probeid import limits
from probeid.model.values import JsonObject, JsonPath, stable_json
from probeid.upstream.shapes import names
from probeid.upstream.shapes.shape import Shape

FILLED_LEVELS = 3  # Deeper objects get few fields beside those that are read.
_WHOLE_VARIANTS, _ITEMS = 3, 3  # The replies of a route that lack no field, and the items of their lists.
_MOST_NOUNS = 2

_RECORD = ("id", "name", "url", "title", "description", "created_at")
_ENVELOPE = ("ok", "success", "total")
_ENVELOPE_LISTS = ("results", "items", "data")
_COMMON = (
    *("type", "status", "state", "key", "slug", "text", "content", "body", "summary", "snippet", "link"),
    *("display_name", "displayName", "full_name", "first_name", "last_name", "username", "email", "author"),
    *("updated_at", "createdAt", "updatedAt", "created_time", "updated_time", "created", "updated", "date"),
    *("timestamp", "count", "score", "price", "value", "tags", "enabled"),
)
_NO_NOUN = re.compile(
    r"get|list|create|update|delete|remove|add|set|post|put|patch|search|find|fetch|read|retrieve|query|send"
    r"|check|move|for|from|with|all|and|api|rest|.{1,2}"
)
_COMPOUND = r"[a-z]{1,20}(?:_[a-z]{2,20}){1,2}"
_IN_DEFINITIONS = re.compile(rf"\b{_COMPOUND}\b")
_IN_SOURCE = re.compile(rf"""[.'"]({_COMPOUND})\b(?!\()""")  # A property or a key, but no method.
_CREDENTIAL = re.compile(r"token|secret|password|api.?key", re.IGNORECASE)


@dataclass(frozen=True)
class Filler:
    """The names for one route."""

    lists: Sequence[str] = ()
    objects: Sequence[str] = ()
    envelope: Sequence[str] = ()
    further: Sequence[str] = ()  # Too many for one object, so replies and items share them out.

    def fields(self, path: JsonPath, known: Mapping[str, Shape], variant: int) -> dict[str, Shape]:
        if len(path) >= FILLED_LEVELS:
            return {name: Shape() for name in _RECORD[:3]}
        turn, turns = variant % _WHOLE_VARIANTS, _WHOLE_VARIANTS
        if path and isinstance(path[-1], int):
            turn, turns = turn * _ITEMS + path[-1] % _ITEMS, turns * _ITEMS
        fields = {name: Shape() for name in (*_RECORD, *self.further[turn::turns])}
        if path:
            return fields
        fields |= {name: Shape() for name in self.envelope} | {name: Shape("object") for name in self.objects}
        if not any(child.kind == "array" for child in known.values()):
            fields |= {name: Shape("array", item=Shape("object")) for name in (*self.lists, *_ENVELOPE_LISTS)}
        return fields


def filler_for(tool: JsonObject, path: str, server_names: Sequence[str]) -> Filler:
    """`tool` is the definition of one that sends the request, and `server_names` is from `field_names`."""
    name, asked = _words(str(tool.get("name", ""))), _words(path)
    sentence = re.split(r"\.\s|\n", str(tool.get("description") or "").strip())[0]
    # A description opens with a verb, and a name or a path ends with what it is about.
    plurals = filter(_is_plural, (*reversed(name), *_words(sentence)[1:], *reversed(asked)))
    singulars = (word for word in reversed((*asked, *name[1:])) if _is_singular(word))
    own = [*_first(filter(_is_data, _arguments(tool)), limits.FILLER_NAMES // 3), *server_names]
    further = (*_COMMON, *_first((each for each in own if each not in _COMMON), limits.FILLER_NAMES))
    return Filler(_first(plurals, _MOST_NOUNS), _first(singulars, _MOST_NOUNS), _ENVELOPE, further)


def field_names(tools: Mapping[str, JsonObject], sources: Iterable[str]) -> list[str]:
    """Names of its API's fields, by turns from a server's definitions and its source, the commonest first."""
    defined = Counter(_IN_DEFINITIONS.findall(stable_json(list(tools.values())).replace("\\n", " ")))
    written = Counter(name for source in sources for name in _IN_SOURCE.findall(source))
    ranked = [
        (rank, name)
        for counts in (defined, written)
        for rank, (name, _) in enumerate(counts.most_common(4 * limits.FILLER_NAMES))
    ]
    usable = (name for _, name in sorted(ranked) if name not in tools and _is_data(name))
    return _first(usable, limits.FILLER_NAMES)


def _arguments(tool: JsonObject) -> Iterable[str]:
    schema = tool.get("inputSchema")
    properties = schema.get("properties") if isinstance(schema, dict) else None
    return properties if isinstance(properties, dict) else ()


def _words(text: str) -> list[str]:
    return [word for part in text.split() for word in names.spaced(part).split()]


def _is_data(name: str) -> bool:
    return name not in _RECORD and names.role_of(name) == "data" and not _CREDENTIAL.search(name)


def _is_plural(word: str) -> bool:
    return word.endswith("s") and names.kind_of(word) == "array" and _is_data(word)


def _is_singular(word: str) -> bool:
    is_noun = not (_NO_NOUN.fullmatch(word) or names.is_scalar(word) or word in _COMMON)
    return is_noun and names.kind_of(word) == "string" and _is_data(word)


def _first(words: Iterable[str], most: int) -> list[str]:
    return list(dict.fromkeys(words))[:most]
