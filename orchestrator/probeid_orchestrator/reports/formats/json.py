"""The whole report as JSON, and the schema that describes it."""

import json

import msgspec

from probeid.bank import codec
from probeid.model.report import SCHEMA, Report
from probeid.model.values import JsonObject


def render(report: Report) -> str:
    return document(report)


def document(value: object) -> str:
    """Pure ASCII, so it is safe to print. NaN and the infinities, which JSON lacks, become strings."""
    return json.dumps(json.loads(codec.encode(value), parse_constant=str), indent=2) + "\n"


def schema() -> JsonObject:
    generated = msgspec.json.schema(Report)
    report = generated["$defs"]["Report"]
    report["properties"]["schema"] = {"const": SCHEMA}
    report["required"].insert(0, "schema")
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": SCHEMA, **generated}
