"""Prompts, resources and templates, each defined like a tool, so that it is probed and gated as one."""

import re
from collections.abc import Sequence

from probeid.model.values import Json, JsonObject

OFFER = "$offer"  # In such a definition: the prompt's own name, or the template's.
PROMPT, TEMPLATE = "prompt:", "template:"
# Which resources there are may follow the data, so their list is an answer and no definition.
LIST_RESOURCES, READ_RESOURCE = "resources/list", "resources/read"
PREFIXES = (PROMPT, TEMPLATE, LIST_RESOURCES, READ_RESOURCE)
RESOURCES = tuple({"name": name, OFFER: None} for name in (LIST_RESOURCES, READ_RESOURCE))

_EXPRESSION = re.compile(r"\{[+#./;?&]?([^{}]*)\}")
_VARIABLE = re.compile(r"(?:^|,)([\w.%]+)")


def is_offer(definition: JsonObject) -> bool:
    return OFFER in definition


def as_definition(prefix: str, listed: JsonObject) -> JsonObject:
    """For a prompt or a template as a server lists it."""
    key = "uriTemplate" if prefix == TEMPLATE else "name"
    return listed | {"name": f"{prefix}{listed.get(key)}", OFFER: listed.get("name")}


def as_listed(definition: JsonObject) -> JsonObject:
    return {key: value for key, value in definition.items() if key != OFFER} | {"name": definition[OFFER]}


def as_tool(definition: JsonObject, resources: Sequence[str]) -> JsonObject:
    """With the schema of its arguments, for making up probes. A real tool stays as it is."""
    if not is_offer(definition):
        return definition
    fields: dict[str, Json] = {}
    required: list[str] = []
    if definition["name"] == READ_RESOURCE:
        fields, required = {"uri": {"anyOf": [{"enum": [*resources]}, {"type": "string"}]}}, ["uri"]
    for expression in _EXPRESSION.findall(str(definition.get("uriTemplate", ""))):
        required += _VARIABLE.findall(expression)
        fields = {variable: {"type": "string"} for variable in required}
    arguments = definition.get("arguments")
    for one in arguments if isinstance(arguments, list) else ():
        if isinstance(one, dict) and isinstance(name := one.get("name"), str):
            fields[name] = {"type": "string", "description": str(one.get("description") or "")}
            required += [name] * (one.get("required") is True)
    schema = {"type": "object", "properties": fields, "required": required, "additionalProperties": False}
    return definition | {"inputSchema": schema, "annotations": {"readOnlyHint": True}}
