"""Takes the successful replies from an OpenAPI 3 or Swagger 2 document. No reference is fetched."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote

from probeid import limits
from probeid.model.upstream import JSON_TYPE, KnownReply
from probeid.model.values import Json, JsonObject
from probeid_orchestrator.known_replies.scrubbing import scrubbed

_METHODS = ("get", "post", "put", "patch", "delete")
_TEXT_TYPE = re.compile(r"text/.*|(?!image/).*(json|xml)|\*/\*|application/\*")
_NUMBERS = ("minimum", "maximum", "minItems", "maxItems", "minLength", "maxLength")
_TYPES = ("object", "array", "string", "integer", "number", "boolean", "null")
_REFERENCE_HOPS = 16


class _TooLargeError(Exception):
    """References and YAML aliases let a short text stand for a huge value."""


def openapi_replies(document: JsonObject) -> Iterator[KnownReply]:
    """Raises `ValueError`, with the cause, for a document of another version or without paths."""
    if not str(document.get("openapi") or document.get("swagger")).startswith(("2", "3")):
        raise ValueError("only OpenAPI 3 and Swagger 2 are read")
    if not isinstance(document.get("paths"), dict):
        raise ValueError("the document has no `paths`")
    return (clean for reply in _Document(document).replies() for clean in scrubbed([reply], ()))


class _Document:
    def __init__(self, document: JsonObject) -> None:
        self._document = document
        self._left = 0

    def replies(self) -> Iterator[KnownReply]:
        for template, item in self._document["paths"].items():
            if not str(template).startswith("/"):
                continue
            # The host is left open, since a launch often names another than the document does.
            segments = re.split("[?#]", template)[0].split("/")
            path = "/".join("*" if "{" in segment else segment for segment in segments)
            for method in _METHODS:
                operation = self._object(self._object(item).get(method))
                for content_type, media in self._contents(operation):
                    schema, body = self._whole_schema(media.get("schema")), self._example(media, content_type)
                    if schema or body:
                        yield KnownReply(method.upper(), "*", path, content_type, body, schema or None)

    def _contents(self, operation: JsonObject) -> Iterator[tuple[str, JsonObject]]:
        """Those of the first successful response that has any, JSON first."""
        responses = self._object(operation.get("responses"))
        codes = sorted((code for code in responses if str(code).startswith("2")), key=str)
        for code in codes or responses.keys() & {"default"}:
            response = self._object(responses[code])
            contents = self._object(response.get("content")) or self._swagger_contents(operation, response)
            types = {str(name).partition(";")[0].strip().lower(): media for name, media in contents.items()}
            usable = sorted(filter(_TEXT_TYPE.fullmatch, types), key=lambda name: "json" not in name)
            yield from ((JSON_TYPE if "*" in name else name, self._object(types[name])) for name in usable)
            if usable:
                return

    def _swagger_contents(self, operation: JsonObject, response: JsonObject) -> JsonObject:
        examples = self._object(response.get("examples"))
        if not examples and "schema" not in response:
            return {}
        produced = _list(operation.get("produces") or self._document.get("produces"))
        names = [name for name in (*produced, *examples) if isinstance(name, str)] or [JSON_TYPE]
        return {name: {"schema": response.get("schema"), "example": examples.get(name)} for name in names}

    def _example(self, media: JsonObject, content_type: str) -> str | None:
        named = (self._object(one).get("value") for one in self._object(media.get("examples")).values())
        for example in (media.get("example"), *named):
            self._left = limits.KNOWN_REPLY_BYTES // 16
            with suppress(_TooLargeError):
                if isinstance(example, str) and example:
                    text = example
                elif example is not None and "json" in content_type:
                    text = json.dumps(self._value(example, 0), ensure_ascii=False)
                else:
                    continue
                if len(text) <= limits.KNOWN_REPLY_BYTES:
                    return text
        return None

    def _whole_schema(self, schema: Json) -> JsonObject:
        """As deep as fits, so that the last properties get as much as the first."""
        for depth in (limits.KNOWN_SCHEMA_DEPTH, 5, 3, 2, 1, 0):
            self._left = limits.KNOWN_SCHEMA_PARTS
            with suppress(_TooLargeError):
                return self._schema(schema, depth, ())
        return {}

    def _schema(self, given: Json, depth: int, around: tuple[int, ...]) -> JsonObject:
        self._spend()
        source = self._object(given)
        schema = self._constraints(source)
        if depth == 0 or id(source) in around:  # A schema that holds itself ends here.
            return schema
        around = (*around, id(source))
        if properties := self._object(source.get("properties")):
            sent = {
                str(name): one for name, one in properties.items() if not self._object(one).get("writeOnly")
            }
            schema["properties"] = {name: self._schema(one, depth - 1, around) for name, one in sent.items()}
            schema["required"] = [name for name in map(str, _scalars(source.get("required"))) if name in sent]
        for keyword in ("items", "additionalProperties"):
            if isinstance(source.get(keyword), dict):
                schema[keyword] = self._schema(source[keyword], depth - 1, around)
        for keyword in ("allOf", "anyOf", "oneOf"):
            if parts := _list(source.get(keyword)):
                schema[keyword] = [self._schema(part, depth, around) for part in parts]
        return schema

    def _constraints(self, source: JsonObject) -> JsonObject:
        """What JSON Schema can say of the value itself. Prose is left out."""
        schema = {name: source[name] for name in _NUMBERS if type(source.get(name)) in (int, float)}
        schema |= {name: source[name] for name in ("format", "pattern") if isinstance(source.get(name), str)}
        if types := [name for name in _scalars(source.get("type")) or [source.get("type")] if name in _TYPES]:
            schema["type"] = types if types[1:] else types[0]
        if choices := _scalars([source["const"]] if "const" in source else source.get("enum")):
            schema["enum"] = choices
        if examples := _scalars([source.get("example"), *_list(source.get("examples"))]):
            schema["examples"] = examples
        return schema

    def _value(self, value: Json, depth: int) -> Json:
        self._spend()
        if depth > 4 * limits.KNOWN_SCHEMA_DEPTH:
            raise _TooLargeError
        if isinstance(value, dict):
            return {str(key): self._value(child, depth + 1) for key, child in value.items()}
        if isinstance(value, list):
            return [self._value(child, depth + 1) for child in value]
        return next(iter(_scalars([value])), None)

    def _spend(self) -> None:
        self._left -= 1
        if self._left < 0:
            raise _TooLargeError

    def _object(self, value: Json) -> JsonObject:
        """With references followed. Empty for anything else, and for a reference to another file."""
        for _ in range(_REFERENCE_HOPS):
            if not isinstance(value, dict):
                break
            if not isinstance(reference := value.get("$ref"), str):
                return value
            value = self._target(reference) if reference.startswith("#/") else None
        return {}

    def _target(self, reference: str) -> Json:
        value: Json = self._document
        for part in unquote(reference).split("/")[1:]:
            key = part.replace("~1", "/").replace("~0", "~")
            try:
                value = value[key if isinstance(value, dict) and key in value else int(key)]  # YAML's `200:`.
            except (LookupError, ValueError, TypeError):
                raise ValueError(f"the reference {reference[:200]!r} leads nowhere") from None
        return value


def _list(value: Json) -> list[Json]:
    return value if isinstance(value, list) else []


def _scalars(values: Json) -> list[Json]:
    return [
        one
        for one in _list(values)
        if isinstance(one, str | int) or (isinstance(one, float) and math.isfinite(one))
    ]
