"""Which verdicts a request for a prompt or a resource rests on. No I/O."""

from collections.abc import Collection

from probeid.model.offers import LIST_RESOURCES, PROMPT, READ_RESOURCE, TEMPLATE
from probeid.model.values import JsonObject

GATED = ("prompts/get", LIST_RESOURCES, READ_RESOURCE)
# For each list of definitions: the key that holds them, and what their names begin with in a bank.
LISTS = {"prompts/list": ("prompts", PROMPT), "resources/templates/list": ("resourceTemplates", TEMPLATE)}


def names_for(method: str, params: JsonObject, admitted: Collection[str]) -> list[str]:
    """A read rests on each template that might serve it, going by the text before its first variable."""
    if method == "prompts/get":
        return [f"{PROMPT}{params.get('name')}"]
    asked = f"{TEMPLATE}{params.get('uri')}" if method == READ_RESOURCE else ""
    templates = (name for name in admitted if name.startswith(TEMPLATE))
    return [method, *(name for name in templates if asked.startswith(name.partition("{")[0]))]
