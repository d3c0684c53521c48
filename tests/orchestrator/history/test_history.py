"""`probeid history` on a database that each schema wrote. Later versions must go on reading them."""

import csv
import io
import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from html.parser import HTMLParser
from pathlib import Path

import pytest
from click.testing import CliRunner

from probeid_orchestrator.cli import probeid
from probeid_orchestrator.history.database import FILE_NAME, SCHEMA_VERSION, open_history
from probeid_orchestrator.history.model import ServerRecord, ToolRecord

TABLES_AND_INDEXES = "SELECT sql FROM sqlite_schema WHERE sql NOTNULL"
HOSTILE = [
    "=1+1",
    "+1",
    "-1",
    "@SUM(A1)",
    "  =1",
    "\t=1",
    "\r=1",
    "a;=1",
    'a",=1',
    "<script>x</script>",
    "\x1b[2J[red]",
]


@pytest.fixture(params=range(1, SCHEMA_VERSION + 1))
def store(tmp_path, request):
    kept = Path(__file__).with_name(f"schema-{request.param}.sql")
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as database:
        database.executescript(kept.read_text(encoding="utf-8"))
    return tmp_path


@pytest.fixture
def hostile(tmp_path):
    with open_history(tmp_path, create=True) as history:
        run = history.begin("source").id
        for text in [*HOSTILE, "\ud800"]:
            tools = (ToolRecord(text, "refused", text, example=text),)
            fields = {"name": text, "reason": text, "version": text, "detail": text}
            history.add(
                ServerRecord(run=run, time=datetime.now(UTC), verdict="refused", tools=tools, **fields)
            )
    return tmp_path


def history(store, *arguments, code=0):
    result = CliRunner().invoke(probeid, ["history", "--store", str(store), *map(str, arguments)])
    assert result.exit_code == code, result.output
    return result.stderr if code else result.stdout


def test_each_tool_over_time(store):
    shown = history(store, "com.example/rates")
    assert "convert   ● ✓ ✗ ✗" in shown and "symbols   ● ✓ ✓ ✓" in shown
    assert "new drift; same version, other dependencies; 1 of 2 tools refused; decimals 1.0 → 2.0" in shown


def test_json_lines_hold_every_record(store):
    lines = [json.loads(line) for line in history(store, "--format", "jsonl").splitlines()]
    assert lines == json.loads(history(store, "--json"))["servers"] and len(lines) == 16
    drift = {line["name"]: (line["run"], line["change"]) for line in lines if line["new_drift"]}
    assert drift == {
        "com.example/rates": (3, "dependencies"),
        "com.example/notes": (4, "new version"),
        "com.example/search": (2, "service"),
    }


def test_filters(store):
    rows = csv.DictReader(
        io.StringIO(history(store, "--format=csv", "--tool=convert", "--since=2026-03-02T12:00Z"))
    )
    assert [(row["run"], row["tool"], row["verdict"]) for row in rows] == [
        (n, "convert", "refused") for n in "34"
    ]
    assert {one["run"] for one in json.loads(history(store, "--json", "--last", 1))["servers"]} == {4}
    assert "no server named 'rates'" in history(store, "rates", code=2)
    assert "tool named 'nope'" in history(store, "--tool", "nope", code=2)


def test_no_cell_becomes_a_formula(hostile):
    history(hostile, "--output", hostile / "out.csv")
    with (hostile / "out.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.reader(file))
    assert len(rows) == len(HOSTILE) + 2 and len({len(row) for row in rows}) == 1
    assert not [cell for row in rows for cell in row if cell.lstrip().startswith(tuple("=+-@"))]
    assert {"'=1+1", "'-1", "\\t=1", "\\ud800"} <= {row[2] for row in rows}


def test_what_a_server_says_stays_text(hostile):
    tags, parser = set(), HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.feed(page := history(hostile, "--format", "html"))
    assert "script" not in tags and "&lt;script&gt;" in page and "default-src 'none'" in page
    shown = history(hostile)
    assert "\\x1b[2J[red]" in shown and "\x1b" not in shown + page


def test_drift_that_an_earlier_schema_holds_is_not_news_again(store):
    with open_history(store) as opened:
        assert opened.last_decided("com.example/rates", 5).run == 4
        assert opened.last_check("com.example/rates").conditions_digest is None


def test_a_later_schema_is_left_untouched(store):
    with closing(sqlite3.connect(store / FILE_NAME)) as database:
        database.execute(f"PRAGMA user_version = {SCHEMA_VERSION + 1}")
    before = (store / FILE_NAME).read_bytes()
    assert "written by a later ProbeID" in history(store, code=2)
    assert (store / FILE_NAME).read_bytes() == before


def test_a_kept_history_becomes_what_a_new_one_is(store):
    def layout(folder):
        with open_history(folder, create=True), closing(sqlite3.connect(folder / FILE_NAME)) as database:
            return sorted("".join(sql.split()) for (sql,) in database.execute(TABLES_AND_INDEXES))

    assert layout(store) == layout(store / "new")


@pytest.mark.parametrize(
    "damage",
    [
        "servers SET verdict = 'x'",
        "servers SET packages = x'00'",
        "servers SET time = 'x'",
        "tools SET calls = 'x'",
    ],
)
def test_a_damaged_row_is_named(store, damage):
    with closing(sqlite3.connect(store / FILE_NAME)) as database, database:
        database.execute(f"UPDATE {damage}")
    assert "a row is damaged" in history(store, code=4)


def test_a_missing_or_damaged_history_is_named(tmp_path):
    assert "There is no history" in history(tmp_path, code=2)
    (tmp_path / FILE_NAME).write_text("not a database" * 100)
    assert "file is not a database" in history(tmp_path, code=4)
