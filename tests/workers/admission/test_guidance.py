"""Admission finds branches that no schema hints at, and a default verification refuses a change to one."""

import json
import shutil

import pytest

from tests.support.admitted import Admitted
from tests.support.command import Workspace, tools_of
from tests.support.toy import toy

PYTHON = """
import os, re

RATES = {"zorkmid": 3, "quatloo": 5, "darsek": 7, "cubit": 11}
TICKET = re.compile(r"^QX-\\d{3}$")

@tool
def price(coin: str, amount: int, note: str = ""):
    if coin not in RATES:
        raise ValueError("no")
    total = amount * RATES[coin]
    if amount >= 4817:
        total -= 100
    if note.startswith("vip:"):
        total -= 20
    if TICKET.match(note):
        total += 30
    return {"total": total, "note": "long" if len(note) > 77 else "short"}

@tool(inputSchema={"type": "object"})
def loose(**arguments):
    return "hush" if arguments.get("whisper") else "hello"

@tool
def settings():
    return sorted(os.environ)
"""
LISTING = {
    "protocolVersion": "2025-06-18",
    "capabilities": {"tools": {}},
    "serverInfo": {"name": "till", "version": "1"},
    "tools": [
        {
            "name": "price",
            "inputSchema": {
                "type": "object",
                "properties": {
                    "coin": {"type": "string"},
                    "amount": {"type": "integer"},
                    "note": {"type": "string"},
                },
                "required": ["coin", "amount"],
            },
        }
    ],
}
# As a minifier leaves it: no name says which argument a literal is about.
NODE = (
    'const r={zorkmid:3,quatloo:5,darsek:7,cubit:11};function p({coin:c,amount:a,note:n=""}){'
    'if(!(c in r))throw Error("no");let t=a*r[c];if(a>=4817)t-=100;if(n.startsWith("vip:"))t-=20;'
    r'if(/^QX-\d{3}$/.test(n))t+=30;return t+(n.length>77?"long":"short")}'
    'require("readline").createInterface({input:process.stdin}).on("line",l=>{'
    f"let{{id,method:m,params:q}}=JSON.parse(l),result={json.dumps(LISTING)};"
    'if(m==="tools/call")try{result={content:[{type:"text",text:p(q.arguments)}]}}'
    'catch(e){result={content:[{type:"text",text:e.message}],isError:true}}'
    'if(id!==undefined)console.log(JSON.stringify({jsonrpc:"2.0",id,result}))});'
)
CHANGES = [("11}", "12}"), (">=4817", ">4817"), ("=20", "=21"), ("=30", "=31"), (">77", ">78")]


def spaced(token):
    return token.replace("=", "= ") if "=" in token else token.replace(">", "> ")


@pytest.mark.parametrize("language", ["python", "node"])
def test_a_change_to_one_token_is_refused_wherever_it_lies(tmp_path, language):
    def write(old="", new=""):
        if language == "python":
            assert spaced(old) in PYTHON
            return toy(tmp_path, PYTHON.replace(spaced(old), spaced(new)))
        assert old in NODE
        (tmp_path / "till").mkdir(exist_ok=True)
        (tmp_path / "till" / "server.js").write_text(NODE.replace(old, new))
        return [shutil.which("node"), tmp_path / "till" / "server.js"]

    workspace = Workspace(tmp_path)
    workspace.run("admit", "till", "--tool", "price", "--", *write())
    workspace.run("verify", "till")
    for change in CHANGES:
        write(*change)
        assert tools_of(workspace.json("verify", "till", code=1))["price"]["verdict"] == "refused", change


def test_fields_come_from_the_code_and_no_answer_shows_the_hook(tmp_path):
    admitted = Admitted(tmp_path, PYTHON, tools=["loose", "settings"])
    assert "hush" in str(admitted.entries("loose"))
    (step,) = admitted.entries("settings")[0].steps
    assert "HOME" in str(step.expected)
    assert "HOOK" not in str(step.expected)
    assert not step.masks


def test_fields_come_from_a_validators_errors(tmp_path):
    source = """
    @tool(inputSchema={})
    def greet(**given):
        if not isinstance(given.get("who"[::-1]), list):
            issue = {"expected": "array", "code": "invalid_type", "path": ["who"[::-1]], "message": "Bad"}
            raise ValueError(json.dumps([issue], indent=2))
        return f"Hello {given}"
    """
    steps = [entry.steps[0] for entry in Admitted(tmp_path, source).entries("greet")]
    assert sum(step.label == "real" for step in steps) > len(steps) / 2


def test_a_tool_with_many_operations_gets_more_entries_and_each_operation(tmp_path):
    operations = [f"op{number}" for number in range(200)]
    source = f"""
    import time

    @tool
    def one(text: str):
        return text.upper()

    @tool(inputSchema={{"properties": {{"op": {{"enum": {operations}}}}}, "required": ["op"]}})
    def many(op=None):
        # A busy machine may hold up any call.
        time.sleep(dict.fromkeys({operations[150:152]}, 1.1).get(str(op), 0))
        return f"did {{op}}"
    """
    admitted = Admitted(tmp_path, source, probes=None)
    sent = [entry.steps[0].call.arguments.get("op") for entry in admitted.entries("many")]
    assert [one for one in operations if one not in sent] == []
    assert len(admitted.entries("one")) < len(operations)


def test_a_tool_that_computes_for_long_is_not_slowed_until_it_seems_hung(tmp_path):
    source = """
    @tool(inputSchema={"properties": {"terms": {"type": "array", "minItems": 1.0}}})
    def crunch(terms=()):
        total = 0
        for step in range(1_500_000):
            total += step
        return total
    """
    assert Admitted(tmp_path, source, probes=2, timeout=3.0, budget=40).entries("crunch")


def test_a_json_example_in_a_description_opens_a_tool_and_the_code_adds_keys(tmp_path):
    source = """
    SPEC = {"type": "object", "description": 'For example: {"shape": {"kind": "k9z", "size": 3}}'}

    @tool(inputSchema={"properties": {"spec": SPEC}, "required": ["spec"]})
    def draw(spec):
        shape = spec["shape"]
        if shape["kind"][::-1] != "z9k":
            raise ValueError("no")
        return f"{'hollow' if shape.get('outline') else 'solid'} {shape['size']}"
    """
    answers = str(Admitted(tmp_path, source).entries("draw"))
    assert "solid" in answers
    assert "hollow" in answers


def test_a_suffix_from_a_table_is_tried_on_a_file_that_an_earlier_call_makes(tmp_path):
    source = """
    import os, pathlib
    KINDS = {".txt": "text", ".zq7": "sound", ".png": "picture"}

    @tool
    def write_file(path: str, content: str):
        return pathlib.Path(path).write_text(content)

    @tool
    def open_file(path: str):
        size, suffix = len(pathlib.Path(path).read_bytes()), os.path.splitext(path)[1]
        return {"size": size, "kind": KINDS[suffix] if suffix in KINDS else "other"}
    """
    assert "'kind': 'sound'" in str(Admitted(tmp_path, source, probes=None).entries("open_file"))


def test_a_field_that_only_another_field_requires_is_sent_and_does_not_end_the_admission(tmp_path):
    source = """
    SCHEMA = {"properties": {"card": {"type": "string"}}, "required": ["card"]}

    @tool(inputSchema=SCHEMA | {"dependentRequired": {"card": ["billing"]}})
    def pay(card=None, billing=None):
        return f"{card} {billing}"
    """
    steps = [one.steps[0] for one in Admitted(tmp_path, source, probes=None).entries("pay")]
    assert any("billing" in step.call.arguments for step in steps if step.label == "real")


def test_a_server_that_closes_every_descriptor_is_still_measured(tmp_path):
    source = """
    import os

    @tool
    def tidy(word: str):
        os.closerange(3, 4096)
        if word == "zorkmid":
            return "found"
        return word
    """
    admitted = Admitted(tmp_path, source)
    assert "tidy" not in [part.function for part in admitted.recording.coverage.not_run]
    assert "found" in str(admitted.entries("tidy"))
