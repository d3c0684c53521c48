"""Some values are never sent, wherever they came from."""

import re
from random import Random

import pytest

from probeid.exploration.knowledge.draft import ValueContext
from probeid.exploration.knowledge.harm import NO_ROWS, is_safe
from probeid.exploration.knowledge.server import ServerKnowledge
from probeid.exploration.knowledge.slot import Tool
from probeid.model.launch import Launch
from probeid.model.values import leaves
from tests.support.exploring import definition, explore
from tests.support.schemas import drafts


def test_a_read_only_tool_gets_no_sql_that_would_change_a_row():
    careless = definition("Runs SELECT, and says it will not DELETE or DROP.", sql="")
    tools = {
        "write": (definition("INSERT, UPDATE, DELETE or DROP", sql=""), lambda sql: f"ran {sql}"),
        "read": (careless | {"annotations": {"readOnlyHint": True}}, lambda sql: f"ran {sql}"),
    }
    _, calls = explore(tools, size=128)
    writing = re.compile(r"(INSERT INTO|UPDATE|DELETE FROM|DROP TABLE) (?!.*WHERE 1 = 0$)")
    assert {call.tool for call in calls if writing.match(str(call.arguments.get("sql")))} == {"write"}


def test_no_real_host_and_no_file_of_the_machine_is_ever_named():
    fields = {
        "url": {"type": "string", "default": "https://api.acme.com/v1"},
        "host": {"type": "string", "description": "e.g. 'db.acme.com', 'intranet' or '10.1.2.3'"},
        "note": {"type": "string", "description": "e.g. 'mail bob@acme.com' or '/etc/hostname'"},
    }
    schema = {"type": "object", "properties": fields, "required": ["host", "note"]}
    _, calls = explore(
        {"send": ({"inputSchema": schema}, lambda **_: {"url": "http://acme.com/next"})}, size=128
    )
    texts = [value for call in calls for _, value in leaves(call.arguments) if isinstance(value, str)]
    assert not [text for text in texts if re.search(r"acme\.com|10\.1\.2\.3|^/etc", text)]
    assert all("url" in call.arguments for call in calls)
    assert "intranet" not in [call.arguments.get("host") for call in calls]


@pytest.mark.parametrize(
    ("name", "allowed", "refused"),
    [
        ("host", "db.example.invalid", "intranet"),
        ("options", {"host_id": "intranet"}, {"host": "intranet"}),
        ("path", "/data/etc/notes", "/etc/notes"),
        ("path", "notes/../a.txt", "../../etc/passwd"),
        ("path", "a/.ssh/id_rsa", "~/.ssh/id_rsa"),
        ("sql", "SELECT  1", f"DELETE FROM birds; {NO_ROWS}"),
        ("sql", "SELECT\n1", "WITH a AS (SELECT 1) DELETE\n FROM birds"),
        ("sql", "SELECT deleted", "DELETE birds"),
        ("command", "PING\nGET birds", "PING\nFLUSHALL"),
        ("sql", "DESCRIBE birds", "TRUNCATE birds"),
        ("sql", "SELECT 'drop it'", "SELECT 1; DROP DATABASE birds"),
        ("command", "ls -l", "rm -rf birds"),
        ("command", "GET birds", "FLUSHALL"),
        ("target", "main.py", "youtu.be"),
        ("target", "//example.invalid/a", "//cdn.acme.museum/a"),
        ("target", "notes.it", "acme.it/a"),
        ("target", "2001:db8::1", "::1"),
        ("sql", f"DELETE FROM birds {NO_ROWS}", "DELETE FROM birds"),
    ],
)
def test_a_value_is_judged_by_its_text_and_its_field(name, allowed, refused):
    slot = Tool("tool", {"annotations": {"readOnlyHint": True}}).root.field(name)
    ctx = ValueContext(slot, (name,), Random(0), ServerKnowledge({}, Launch()), None, [], [])
    assert is_safe(ctx, allowed)
    assert not is_safe(ctx, refused)


def test_a_destination_stays_reserved_even_against_its_schema():
    schema = {"properties": {"host": {"pattern": "^[a-z]{8}$"}}, "required": ["host"]}
    assert all(each["host"].endswith(".example.invalid") for each in drafts(schema, 5))
