"""Reads a request for what decides its reply, and matches it against a route.

In a path template, `*` stands for one or more segments that hold arguments or values of earlier replies. `?`
stands for segments of unknown origin, such as a nonce, which must not decide the reply.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from urllib.parse import parse_qsl, unquote

from probeid import limits
from probeid.model.values import Json, JsonObject, leaves, stable_json

NEXT_PAGE = "next-page"  # Every cursor that a reply gives out holds this.
WILDCARD = re.compile(r"(?<=/)([*?])")

_SELECTING_FIELDS = ("action", "method", "operation", "op", "cmd", "command", "function", "format", "retmode")
_SELECTING_HEADERS = ("soapaction", "x-amz-target")
_SELECTOR = re.compile(r"[\w./:#\"-]{1,80}")
_GRAPHQL = re.compile(r"\s*+(?:#.*+\s*+)*+(?:(?:query|mutation|fragment)\b[^{]*+)?\{\s*+[\w.#]")
_GRAPHQL_ARGUMENTS = re.compile(r'"(?:[^"\\]|\\.)*"|\([^()"]*\)')
_GRAPHQL_CHARACTERS = 8_192  # Enough to tell queries apart.
_PAGING_FIELD = re.compile(
    r"(?i).*(?:page|cursor|offset|continu|marker|skip).*|start.*|after|before|from|since.*|max_id|last_?id|p"
)
_MOST_LEAVES, _NAME_CHARACTERS = 1_000, 64  # The server chooses how many there are, and how long.
_SHORTEST_ARGUMENT = 3  # A shorter one turns up in a request by chance.


@dataclass(frozen=True)
class Request:
    """One HTTP request, with placeholders for its secrets."""

    method: str
    host: str
    target: str
    headers: Mapping[str, str]
    body: str = ""

    @cached_property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @cached_property
    def fields(self) -> JsonObject:
        """The query's, and those of a JSON or form body."""
        query: JsonObject = dict(parse_qsl(self.target.partition("?")[2]))
        with suppress(ValueError, RecursionError):
            body = json.loads(self.body)
            return query | (body if isinstance(body, dict) else {"": body})
        is_form = "urlencoded" in self.headers.get("content-type", "")
        return query | (dict(parse_qsl(self.body)) if is_form else {"": self.body})

    @cached_property
    def graphql(self) -> str | None:
        query = self.fields.get("query")
        return query if isinstance(query, str) and _GRAPHQL.match(query) else None

    @cached_property
    def operation(self) -> str:
        if self.graphql:
            bare = _GRAPHQL_ARGUMENTS.sub("", _GRAPHQL_ARGUMENTS.sub("", self.graphql[:_GRAPHQL_CHARACTERS]))
            words = " ".join(re.findall(r"\w+|[{}]", bare))
            return f"graphql {hashlib.sha256(words.encode()).hexdigest()[:12]}"
        named = [(name, self.fields.get(name)) for name in _SELECTING_FIELDS]
        named += [(name, self.headers.get(name)) for name in _SELECTING_HEADERS]
        return " ".join(f"{name}={value}" for name, value in named if _is_selector(value))

    @cached_property
    def unpaged(self) -> str:
        """Equal for the requests that ask for pages of one list."""
        asked = [(path, value) for path, value in self._leaves if not _is_paging(path)]
        return stable_json([self.path, asked])

    @cached_property
    def page(self) -> str:
        return stable_json([(path, value) for path, value in self._leaves if _is_paging(path)])

    def arguments_in(self, arguments: Iterable[str]) -> list[str]:
        """Those of a call's values that it carries. Unlike the whole request, they hold no nonce."""
        values = (str(value) for _, value in self._leaves)
        text = "\n".join([f"{self.host}{unquote(self.target)}", *values])
        parts = {each: re.sub(r"^https?://", "", each) for each in arguments}
        return sorted(
            each
            for each, part in parts.items()
            if part in text and re.search(rf"(?<!\w){re.escape(part)}(?!\w)", text)
        )

    @cached_property
    def _leaves(self) -> list[tuple[tuple[str | int, ...], Json]]:
        with suppress(RecursionError):
            return [
                (
                    tuple(
                        key[:_NAME_CHARACTERS] if isinstance(key, str) else key
                        for key in path[: limits.REPLY_LEVELS]
                    ),
                    value,
                )
                for path, value in islice(leaves(self.fields), _MOST_LEAVES)
            ]
        return []


def argument_texts(arguments: JsonObject) -> set[str]:
    texts = (str(value) for _, value in leaves(arguments) if type(value) in (str, int, float))
    return {text[: limits.MINED_VALUE_CHARACTERS] for text in texts if len(text) >= _SHORTEST_ARGUMENT}


def matched_parts(template: str, path: str) -> tuple[str, ...] | None:
    """What stands at each `*`, or None if the path is another one."""
    found = _pattern(template).fullmatch(path)
    return found.groups() if found else None


@lru_cache(maxsize=limits.UPSTREAM_ROUTES)
def _pattern(template: str) -> re.Pattern[str]:
    """Each literal but the last is taken where it first occurs, so that no path can make it backtrack."""
    first, *rest = WILDCARD.split(template)
    parts = [
        f"({'' if wildcard == '*' else '?:'}.*?){re.escape(literal)}"
        for wildcard, literal in zip(rest[::2], rest[1::2], strict=True)
    ]
    inner = "".join(f"(?>{part})" for part in parts[:-1])
    return re.compile(re.escape(first) + inner + "".join(parts[-1:]), re.DOTALL)


def _is_selector(value: Json) -> bool:
    return isinstance(value, str) and bool(_SELECTOR.fullmatch(value))


def _is_paging(path: tuple[str | int, ...]) -> bool:
    return any(isinstance(key, str) and _PAGING_FIELD.fullmatch(key) for key in path)
