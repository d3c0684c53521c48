import json

import pytest

from probeid.errors import UsageError
from probeid.model.calls import Binding, Call
from probeid_orchestrator.operations.examples import read_examples

ADD = {"tool": "add", "arguments": {"a": 1, "note": "café\u2028"}}
PING = {"name": "ping"}
BOTH = ((Call("add", ADD["arguments"]),), (Call("ping", {}),))


def read(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "examples.json"
    path.write_bytes(text.encode(encoding))
    return read_examples(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        json.dumps([ADD, PING], indent=2),
        json.dumps({"examples": [ADD, PING]}),
        f"{json.dumps(ADD, ensure_ascii=False)}\r\n\r\n{json.dumps(PING)}",
        "\n".join(json.dumps({"id": 1, "method": "tools/call", "params": each}) for each in (ADD, PING)),
        f"// sums\n[{json.dumps(ADD)}, /* and */ {json.dumps(PING)},\n]",
        f"{json.dumps(ADD)},\n{json.dumps(PING)},\n",
    ],
    ids=["list", "wrapped", "lines", "requests", "comments", "lines with commas"],
)
def test_every_form_gives_the_same_calls(tmp_path, text, encoding):
    assert read(tmp_path, text, encoding) == BOTH


def test_an_episode_may_bind_an_argument(tmp_path):
    binding = {"argument": ["a"], "step": 0, "source": ["structuredContent", "id"]}
    ((_, second),) = read(tmp_path, json.dumps({"calls": [PING, ADD | {"bindings": [binding]}]}))
    assert second.bindings == (Binding(("a",), 0, ("structuredContent", "id")),)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "holds no examples"),
        ('{"tool": "a"}\n{"tool": ', "line 2: the file ends before"),
        ('```json\n{"tool": "a"}\n```', "line 1: remove the Markdown fence"),
        ("// one\n{“tool”: 1}", "line 2: strings need straight double quotes"),
        ('{"tool": "a"}\n\n{"tool": "a", "argumnets": {}}', "line 3: unknown key 'argumnets'"),
        ('[{"tool": "a"}, 7]', "example 2: expected"),
        ('{"arguments": {}}', "name is missing"),
        ('{"tool": "a", "arguments": [1]}', "must be an object"),
        ('{"tool": "a", "tool": "b"}', "given twice"),
        ('{"tool": "a", "arguments": {"x": NaN}}', "NaN"),
        ('{"tool": "a", "arguments": {"x": "\\ud800"}}', "surrogate"),
        ('{"calls": []}', "at least one call"),
        ('{"tool": "a", "bindings": [{"argument": ["x"], "step": 0, "source": []}]}', "earlier call"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=lambda each: each[:30],
)
def test_a_bad_file_names_the_place_and_the_cause(tmp_path, text, complaint):
    with pytest.raises(UsageError, match=complaint):
        read(tmp_path, text)
