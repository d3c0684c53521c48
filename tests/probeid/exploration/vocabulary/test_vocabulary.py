"""The kind of text follows from a slot's name, description, format and errors."""

import json
import re
import sqlite3
from datetime import datetime

import jsonschema_rs
import pytest

from tests.support.exploring import definition, explore, real_arguments
from tests.support.schemas import values


def query(sql):
    database = sqlite3.connect(":memory:")
    database.executescript("CREATE TABLE herons (wingspan, ring); INSERT INTO herons VALUES (170, 'k')")
    if "herons" not in sql:
        raise ValueError("no")
    return [database.execute(sql).fetchall(), sql]


@pytest.mark.parametrize(
    ("name", "description", "parse"),
    [
        ("at", "Format: DD.MM.YYYY HH:mm", lambda text: str(datetime.strptime(text, "%d.%m.%Y %H:%M"))),
        ("tz", "", lambda text: re.fullmatch(r"(Asia|Europe|America|Africa|Pacific)/\w+", text)[0]),
        ("background", "", lambda text: re.fullmatch("#[0-9a-f]{6}", text)[0]),
        ("v", "A semver string", lambda text: re.fullmatch(r"\d+\.\d+\.\d+", text)[0]),
        ("expression", "", lambda text: re.fullmatch(r"[\d. ()]+([-+*/^%]+[\d. ()]+)+", text)[0]),
        ("cmd", "", lambda text: re.fullmatch(r"echo .+", text)[0]),
        ("blob", "", lambda text: json.loads(text)["items"]),
    ],
)
def test_the_vocabulary_is_chosen_by_name_description_or_feedback(name, description, parse):
    def tool(**arguments):
        try:
            return parse(arguments[name])
        except Exception:
            raise ValueError("invalid JSON" if name == "blob" else "no") from None

    traces, _ = explore({"tool": (definition(**{name: description}), tool)})
    assert len(real_arguments(traces, "tool")) >= 12


def test_sql_is_written_for_the_tables_that_were_discovered():
    tools = {
        "schema": (definition(), lambda: "CREATE TABLE herons (wingspan INTEGER, ring TEXT)"),
        "query": (definition(sql=""), query),
    }
    assert any("wingspan" in each["sql"] for each in real_arguments(explore(tools)[0], "query"))


@pytest.mark.parametrize(
    "name", ["date", "date-time", "time", "duration", "email", "uuid", "ipv4", "ipv6", "uri"]
)
def test_a_format_is_mostly_obeyed(name):
    schema = {"type": "string", "format": name}
    validator = jsonschema_rs.validator_for(schema, validate_formats=True)
    assert sum(map(validator.is_valid, values(schema, 60))) > 40
