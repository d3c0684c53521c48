"""Derives the shape of a GraphQL reply from the query alone, with no schema of the API."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from probeid import limits
from probeid.model.values import Json, JsonObject

if TYPE_CHECKING:
    from graphql.language import FieldNode, FragmentDefinitionNode, SelectionSetNode

_ERROR_LIST = re.compile(r"errors|\w*[uU]ser_?[eE]rrors")
_CONNECTION_FIELDS = frozenset(("nodes", "edges", "pageInfo", "totalCount"))
_PAGE_LISTS = frozenset(("items", "results", "data", "records", "entries"))
_QUALIFIER = re.compile(r"(?<=[a-z])(?:By|For|Of|In|With)[A-Z].*|_(?:by|for|of|in|with)_.*")
_PLURAL = re.compile(r"(?i).*(?:(?<![su])(?<!si)(?<!alia)s|children|people|list)")


def selection_schema(query: str) -> Json | None:
    """A JSON Schema of the successful reply to the document's first operation. None if there is none."""
    from graphql import GraphQLError, parse
    from graphql.language import FragmentDefinitionNode, OperationDefinitionNode

    try:
        definitions = parse(query, no_location=True, max_tokens=limits.GRAPHQL_TOKENS).definitions
        fragments = {one.name.value: one for one in definitions if isinstance(one, FragmentDefinitionNode)}
        for one in definitions:
            if isinstance(one, OperationDefinitionNode):
                is_mutation = one.operation.value == "mutation"
                return _object({"data": _Selections(fragments).schema([one.selection_set], is_mutation)})
    except (GraphQLError, RecursionError, _TooLargeError):
        pass
    return None


class _TooLargeError(Exception):
    """Fragments that spread each other make a short document stand for a huge one."""


class _Selections:
    def __init__(self, fragments: dict[str, "FragmentDefinitionNode"]) -> None:
        self._fragments = fragments
        self._left = limits.GRAPHQL_TOKENS

    def schema(self, sets: Sequence["SelectionSetNode"], of_mutations: bool = False) -> JsonObject:
        conditions: list[str] = []
        by_key: dict[str, list[FieldNode]] = {}
        for field in self._fields(sets, conditions):
            by_key.setdefault((field.alias or field.name).value, []).append(field)
        return _object({key: self._field(same, conditions, of_mutations) for key, same in by_key.items()})

    def _field(self, same: list["FieldNode"], conditions: list[str], is_mutation: bool) -> JsonObject:
        name = same[0].name.value
        sets = [field.selection_set for field in same if field.selection_set]
        if name == "__typename" and conditions:
            return {"enum": list(dict.fromkeys(conditions))}
        inner = self.schema(sets) if sets else {}
        if _ERROR_LIST.fullmatch(name):
            return {"type": "array", "items": inner, "maxItems": 0}
        # A mutation such as `addLabels` returns one payload.
        is_list = (
            sets and not is_mutation and _is_list(name, {one.name.value for one in self._fields(sets, [])})
        )
        return {"type": "array", "items": inner} if is_list else inner

    def _fields(self, sets: Sequence["SelectionSetNode"], conditions: list[str]) -> Iterator["FieldNode"]:
        """Those of all fragments together. The fragments' types are added to `conditions`."""
        from graphql.language import FieldNode, FragmentDefinitionNode, FragmentSpreadNode, InlineFragmentNode

        for selection in (selection for one in sets for selection in one.selections):
            self._left -= 1
            if self._left < 0:
                raise _TooLargeError
            if isinstance(selection, FieldNode):
                yield selection
                continue
            fragment = (
                self._fragments.get(selection.name.value)
                if isinstance(selection, FragmentSpreadNode)
                else selection
            )
            if isinstance(fragment, InlineFragmentNode | FragmentDefinitionNode):
                if fragment.type_condition:
                    conditions.append(fragment.type_condition.name.value)
                yield from self._fields([fragment.selection_set], conditions)


def _is_list(name: str, selected: set[str]) -> bool:
    if name in ("nodes", "edges"):
        return True
    is_page = selected & (_CONNECTION_FIELDS) or (selected & _PAGE_LISTS and "id" not in selected)
    return not is_page and bool(_PLURAL.fullmatch(_QUALIFIER.sub("", name)))


def _object(properties: JsonObject) -> JsonObject:
    return {"type": "object", "properties": properties, "required": list(properties)}
