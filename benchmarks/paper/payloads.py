"""Edits to what a tool said, which leave the protocol around it alone."""

import json
from collections.abc import Callable
from typing import TypeAlias

from msgspec.structs import replace

from probeid.canonical.form import JSON_IN_TEXT, canonical
from probeid.model.calls import Observation
from probeid.model.values import Json, stable_json
from probeid.stats.distances.paired import paper_form

Edit: TypeAlias = Callable[[Json], Json]

STRUCTURED = "structuredContent"
_FRAMING = ("type", "mimeType")


def edited(answer: Observation, edit: Edit) -> Observation:
    """Applies `edit` to each block's text, or the JSON that it holds, and to the structured content."""

    def inside(part: Json) -> Json:
        is_json = isinstance(part, dict) and JSON_IN_TEXT in part
        return {JSON_IN_TEXT: edit(part[JSON_IN_TEXT])} if is_json else edit(part)

    output = answer.output
    if not isinstance(output, dict) or "content" not in output:
        return replace(answer, output=edit(output))
    blocks = [{k: v if k in _FRAMING else inside(v) for k, v in block.items()} for block in output["content"]]
    structured = {STRUCTURED: edit(output[STRUCTURED])} if STRUCTURED in output else {}
    return replace(answer, output=output | {"content": blocks} | structured)


def each_leaf(change: Edit) -> Edit:
    def edit(value: Json) -> Json:
        if isinstance(value, dict):
            return {key: edit(child) for key, child in value.items()}
        return [edit(child) for child in value] if isinstance(value, list) else change(value)

    return edit


def drifted(leaf: Json, size: int) -> Json:
    """The paper's value drift, for a size from 1 to 4."""
    if isinstance(leaf, bool):
        return not leaf
    if isinstance(leaf, str):
        return leaf + ("_x", "_alt", "_draft", "_variant")[size - 1]
    if isinstance(leaf, int | float):
        return leaf + (size if isinstance(leaf, int) else size / 2)
    return leaf


def without_first_field(value: Json) -> Json:
    """The paper's field drift. A list loses it from each row, and prose loses its first line."""
    if isinstance(value, dict):
        return dict(list(value.items())[1:])
    if isinstance(value, list):
        return [without_first_field(row) for row in value]
    return value.partition("\n")[2] if isinstance(value, str) else value


def with_fields(answer: Observation, fields: dict[str, Json]) -> Observation:
    output = answer.output if isinstance(answer.output, dict) else {}
    return replace(answer, output=output | {STRUCTURED: output.get(STRUCTURED, {}) | fields})


def reformatted(answer: Observation) -> tuple[Observation, bool]:
    """The answer as read from a server that reverses keys and writes 3.0 for 3, and whether that showed."""
    respelled = []

    def respell(value: Json) -> Json:
        if isinstance(value, dict):
            return {key: respell(child) for key, child in reversed(value.items())}
        if isinstance(value, list):
            return [respell(child) for child in value]
        return float(value) if type(value) is int and abs(value) < 2**53 else value

    def resend(part: Json) -> Json:
        if isinstance(part, str) or '"$' in stable_json(part):  # Markers cannot be turned back into text.
            return part
        text = json.dumps(respell(part))
        respelled.append(text != json.dumps(part))
        return canonical(json.loads(text))

    return edited(answer, resend), any(respelled)


def as_in_paper(answer: Observation) -> Observation:
    """The paper's canonical form of the payload alone. The protocol's keys would dilute its means."""
    output = answer.output
    if isinstance(output, dict) and "content" in output:
        parts = [part for block in output["content"] for key, part in block.items() if key not in _FRAMING]
        parts = [part.get(JSON_IN_TEXT, part) if isinstance(part, dict) else part for part in parts]
        whole = parts[0] if len(parts) == 1 else parts
        output = (whole if isinstance(whole, dict) else {"text": whole}) | output.get(STRUCTURED, {})
    return paper_form(replace(answer, output=output))
