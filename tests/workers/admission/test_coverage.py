import json
import shutil
import sys
from pathlib import Path

import pytest

from probeid.code.coverage.source import UnmeasurableError
from probeid.model.launch import Launch, Target
from probeid_workers.admission.code_watch import CodeWatch
from tests.support.command import Workspace

PYTHON = [str(Path(sys.base_prefix) / "bin" / f"python3.{sys.version_info.minor}"), "-S"]
LISTING = json.dumps(
    {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "desk", "version": "1"},
        "tools": [
            {
                "name": "shout",
                "inputSchema": {"type": "object", "properties": {"text": {"type": "string"}}},
            }
        ],
    }
)
PYTHON_FILES = {
    "server.py": f'''\
"""A docstring."""
import early
import json, sys, threading

def shout(text):
    # A comment.
    if len(text) < 0:
        import late
        return (
            late.WORD)
    return text.upper()

def answer(request):
    result = {LISTING}
    if request["method"] == "tools/call":
        result = {{"content": [{{"type": "text", "text": shout(str(request["params"]["arguments"]))}}]}}
    print(json.dumps({{"jsonrpc": "2.0", "id": request["id"], "result": result}}), flush=True)

for request in map(json.loads, sys.stdin):
    if "id" in request:
        threading.Thread(target=answer, args=(request,)).start()
''',
    "early.py": "WORD = 1\n",
    "late.py": "WORD = 2\n",
}
NODE_FILES = {
    "server.js": f"""\
/* A comment 🙂🙂🙂🙂🙂🙂🙂🙂🙂🙂
   of two lines. */
function shout(text) {{
  if (text.length < 0) {{
    const late = require("./late.js");
    return late.word;
  }}
  return `${{text.replace(/['"]/g, "")}}
    // is text`.toUpperCase();
}}

require("readline").createInterface({{ input: process.stdin }}).on("line", (line) => {{
  const {{ id, method, params }} = JSON.parse(line);
  let result = {LISTING};
  if (method === "tools/call") {{
    result = {{ content: [{{ type: "text", text: shout(JSON.stringify(params.arguments)) }}] }};
  }}
  if (id !== undefined) console.log(JSON.stringify({{ jsonrpc: "2.0", id, result }}));
}});
""",
    "late.js": "exports.word = 2;\n",
    "package.json": '{"name": "desk"}',
    "eslint.config.js": "module.exports = [];\n",
}


def written(folder, files):
    (folder / "desk").mkdir()
    for name, text in files.items():
        (folder / "desk" / name).write_text(text)
    return folder / "desk" / next(iter(files))


@pytest.mark.parametrize(
    ("runner", "files", "run", "total", "first", "last"),
    [(PYTHON, PYTHON_FILES, 14, 17, 8, 9), ([shutil.which("node")], NODE_FILES, 10, 13, 5, 6)],
    ids=["python", "node"],
)
def test_the_share_is_given_and_a_branch_out_of_reach_is_named(
    tmp_path, runner, files, run, total, first, last
):
    workspace, script = Workspace(tmp_path), written(tmp_path, files)
    admitted = workspace.run("admit", "desk", "--probes", 16, "--", *runner, script).stdout
    assert f"({run} of {total} lines)" in admitted
    assert f"{script.name}:{first}-{last} in shout" in admitted
    coverage = {
        "share": run / total,
        "run": run,
        "total": total,
        "not_run": [
            {"file": script.name, "line": first, "last_line": last, "size": 2, "function": "shout"},
            {"file": f"late{script.suffix}", "line": 1, "last_line": 1, "size": 1},
        ],
    }
    assert workspace.json("show", "desk")["coverage"] == coverage
    assert workspace.json("verify", "desk")["servers"][0]["coverage"] == coverage


def test_what_ran_before_a_restart_still_counts(tmp_path):
    counting = "globalThis.calls = (globalThis.calls ?? 0) + 1;\n  text += calls;\n  if (text.length < 0)"
    files = NODE_FILES | {"server.js": NODE_FILES["server.js"].replace("if (text.length < 0)", counting)}
    workspace = Workspace(tmp_path)
    admitted = workspace.json("admit", "desk", "--probes", 4, "--", "node", written(tmp_path, files))
    (bank,) = admitted["servers"]
    assert bank["tools"][0]["episodes"]
    assert (bank["coverage"]["run"], bank["coverage"]["total"]) == (12, 15)


@pytest.mark.parametrize(
    ("launch", "reason"),
    [
        (Launch(command=(shutil.which("cat"),)), "a binary"),
        (Launch(url="http://127.0.0.1:9/mcp"), "a remote"),
    ],
)
def test_a_binary_or_a_remote_says_that_it_cannot_be_had(launch, reason):
    with pytest.raises(UnmeasurableError, match=reason):
        CodeWatch(Target("desk", launch, ""))
