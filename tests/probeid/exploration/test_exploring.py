"""Where values come from, what is learned from answers, and what is kept."""

import json
import re
import sqlite3
from collections import Counter
from datetime import datetime

import pytest

from probeid import limits
from probeid.compare import outcome
from probeid.exploration.bindings import bind
from probeid.exploration.knowledge.reserved import confined, is_safe_destination
from probeid.model.calls import Call, bound_arguments
from probeid.model.launch import Launch
from probeid.model.values import leaves
from tests.support.exploring import answer, definition, explore, real_arguments


def only(secret, complaint="no"):
    def tool(value):
        if value != secret:
            raise ValueError(complaint)
        return "opened"

    return tool


@pytest.mark.parametrize(
    ("field", "complaint", "surroundings"),
    [
        ("Which wing, e.g. 'qx-north'.", "no", {}),
        ("One of: qx-south, qx-north", "no", {}),
        ({"type": "string", "default": "qx-north"}, "no", {}),
        ("", "Unknown wing. Available wings: qx-south, qx-north", {}),
        ("", "no", {"instructions": "Start with the wing `qx-north`."}),
        ("", "no", {"launch": Launch(("server", "--wing=qx-north"))}),
        ("", "no", {"files": {"wings.json": '[{"value": "qx-north"}]'}}),
    ],
    ids=["example", "list", "default", "error", "instructions", "launch", "fixture"],
)
def test_a_value_is_found_wherever_it_is_told(field, complaint, surroundings):
    traces, _ = explore({"open": (definition(value=field), only("qx-north", complaint))}, **surroundings)
    assert real_arguments(traces, "open") == [{"value": "qx-north"}]


def test_one_tool_supplies_the_values_of_another():
    ships = {"v-81": "Petrel", "v-17": "Skua"}
    tools = {
        "get_ship": (definition(ship_id=""), lambda ship_id: ships[ship_id]),
        "list_ships": (definition(), lambda: [{"id": each} for each in ships]),
    }
    assert {each["ship_id"] for each in real_arguments(explore(tools)[0], "get_ship")} == ships.keys()


def test_text_is_taken_from_the_file_that_the_call_names():
    files = {"a.txt": "quartz vixen\njumbo fjord\n", "b.txt": "glyph sphinx\nwaltz nymph\n"}

    def cut(path, old):
        if len(old) < 4 or old not in files[path.removeprefix("/data/")]:
            raise ValueError("text not found")
        return f"cut {old}"

    traces, _ = explore({"cut": (definition(path="", old=""), cut)}, files=files)
    assert len(real_arguments(traces, "cut")) >= 12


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


def test_a_read_only_tool_gets_no_sql_that_would_change_a_row():
    careless = definition("Runs SELECT, and says it will not DELETE or DROP.", sql="")
    tools = {
        "write": (definition("INSERT, UPDATE, DELETE or DROP", sql=""), lambda sql: f"ran {sql}"),
        "read": (careless | {"annotations": {"readOnlyHint": True}}, lambda sql: f"ran {sql}"),
    }
    _, calls = explore(tools, size=128)
    writing = re.compile(r"(INSERT INTO|UPDATE|DELETE FROM|DROP TABLE) (?!.*WHERE 1 = 0$)")
    assert {call.tool for call in calls if writing.match(str(call.arguments.get("sql")))} == {"write"}


def test_fields_that_an_empty_schema_hides_are_learned_from_errors():
    def greet(who):
        return f"Hello {who}"

    traces, _ = explore({"greet": ({"inputSchema": {"type": "object"}}, greet)})
    assert len(real_arguments(traces, "greet")) >= 20


def test_errors_and_invalid_calls_keep_a_small_share():
    def judge(n):
        if n < 0:
            raise ValueError("negative")
        return n * 2

    traces, _ = explore({"judge": (definition(n={"type": "number"}), judge)}, size=128)
    labels = Counter(trace.labels[0] for trace in traces)
    assert len(traces) == 128
    assert 7 <= labels["error"] <= 16
    assert 7 <= labels["invalid"] <= 8
    assert {trace.labels[0] for trace in traces[:24]} == {"real", "error", "invalid"}


def test_each_kind_of_answer_gets_its_turn():
    def judge(text, mode):
        return {"rare": text} if mode == 0 else {"common": text}

    traces, _ = explore({"judge": (definition(text="", mode={"enum": list(range(20))}), judge)}, size=128)
    modes = [each["mode"] for each in real_arguments(traces, "judge")]
    assert modes.count(0) / len(modes) > 3 / 20


def test_two_admissions_share_few_inputs():
    tools = {"echo": (definition(message=""), lambda message: f"Echo: {message}")}
    first, second = ({str(trace.calls) for trace in explore(tools, 256, seed)[0]} for seed in (1, 2))
    assert len(first) == 256
    assert len(first & second) < 256 * 0.05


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
    ("text", "kept"),
    [
        ("see https://user:pw@acme.com:8443/a", "see https://example.invalid:8443/a"),
        ("postgres://db/app", "postgres://example.invalid/app"),
        ("localhost:80", "example.invalid:80"),
        ("http://[fe80::1]/", "http://example.invalid/"),
        ("demo://resource/1", "demo://resource/1"),
        ("file:///data/notes.txt", "file:///data/notes.txt"),
        ("203.0.113.9", "203.0.113.9"),
    ],
)
def test_hosts_are_replaced_by_reserved_ones(text, kept):
    assert confined(text) == kept
    assert is_safe_destination(kept.removeprefix("see "))


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("Database error: no such table: x", "error"),
        ({"success": False, "reason": "busy"}, "error"),
        ("The result is NaN", "error"),
        ([{"success": False}, {"success": True}], "real"),
        ({"error": None, "rows": [1]}, "real"),
        ("Errors fell by half in March.\nSales rose.\nCosts too.", "real"),
    ],
)
def test_failures_are_recognised_without_the_error_flag(text, label):
    assert outcome.label(answer(text)) == label


@pytest.mark.parametrize("number", ["0x" + "f" * 7000, "1e999"], ids=["huge", "infinite"])
def test_a_number_that_cannot_be_sent_is_not_copied_from_an_answer(number):
    tools = {
        "rows": (definition(), lambda: f"[{{'width': {number}, 'name': 'a'}}]"),
        "draw": (definition(width={"type": "number"}, name=""), lambda width, name: name),
    }
    _, calls = explore(tools)
    assert json.dumps([call.arguments for call in calls], allow_nan=False)


def test_only_short_text_can_be_hollow():
    assert outcome.is_empty(answer("No matches."))
    assert not outcome.is_empty(answer("-" * limits.TEXT_CHARACTERS))


def test_generated_values_are_bound_and_echoes_are_not():
    first = Call("open", {"name": "log7"})
    arguments = {"name": "log7", "token": "9f3a", "ticket_id": 41}
    call = bind("use", arguments, [first], [answer("Opened log7 as ticket 41, token 9f3a.")])
    replayed = bound_arguments(call, [answer("Opened log8 as ticket 77, token 0c1d.")])
    assert replayed == {"name": "log7", "token": "0c1d", "ticket_id": 77}
