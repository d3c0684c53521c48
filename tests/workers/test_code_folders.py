"""A server that quotes its own folder is the same server in another one."""

import shutil
import subprocess
import sys

import pytest
from msgspec.structs import replace

from probeid.bank.portable import portable_steps
from probeid.model.calls import Call
from probeid_orchestrator import api
from probeid_workers.batch import run_batch
from probeid_workers.messages import Answered, Batch, Probe
from probeid_workers.server import ObservedServer
from tests.support.admitted import Admitted, refused
from tests.support.fleet import redis_server, worker
from tests.support.serving import NO_FILES, target_of
from tests.support.toy import toy

QUOTING = """
import pathlib, traceback

@tool
def parse(text: str):
    try:
        return json.loads("{" + text)
    except ValueError:
        return traceback.format_exc() + text + "!" * (CHANGE == "append")

@tool
def log(text: str):
    pathlib.Path("/data/log").write_text(f"{pathlib.Path(__file__).as_uri()}: {text}")
    return text
"""
NODE = """
import { createInterface } from "node:readline";
import { fail } from "helper";

const stack = () => { try { fail(); } catch (error) { return error.stack; } };
createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  const result = {
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} } },
    "tools/list": { tools: [{ name: "fail", inputSchema: { type: "object" } }] },
    "tools/call": { content: [{ type: "text", text: stack() }] },
  }[method];
  const reply = result ? { result } : { error: { code: -32601, message: "Method not found" } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
});
"""


class Movable(Admitted):
    place = "first"

    def _server(self, change):
        return api.Server(toy(self._folder / self.place, f"CHANGE = {change!r}\n{self._source}"))


def serving(command, *, fixed=True, **launch):
    target = replace(target_of(command, sandbox=None), fixed_folders=fixed)
    return ObservedServer(replace(target, launch=replace(target.launch, **launch)), NO_FILES, {})


def said(command, tool, arguments=None, **settings):
    with serving(command, **settings) as server:
        server.start()
        return server.call(tool, arguments or {}, 10).output["content"][0]["text"]


def header(folder):
    return (folder / "store" / "banks" / "toy.bank").read_bytes().partition(b"\n")[0]


def test_a_copy_elsewhere_is_accepted_on_both_executors_and_a_changed_one_is_not(tmp_path):
    admitted = Movable(tmp_path, QUOTING, probes=12)
    assert header(tmp_path) == b"probeid-bank/2"
    assert portable_steps("parse", admitted.recording.entries) == []  # A live server has its real folder.
    admitted.place = "second café"
    assert admitted.verify(depth=0).verdict == "accepted"
    assert set(refused(admitted.verify("append", depth=0))) == {"parse"}
    with redis_server(tmp_path) as broker, worker(broker, "--allow-mount", str(tmp_path)):
        assert admitted.verify(broker=broker, depth=0).verdict == "accepted"


def test_a_bank_that_quotes_no_folder_has_no_fixed_folders(tmp_path):
    admitted = Admitted(tmp_path, "@tool\ndef twice(n: int):\n    return 2 * n", probes=8)
    assert not admitted.recording.fixed_folders


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_node_quotes_files_and_urls_alike_from_any_folder(tmp_path):
    def stack_in(folder):
        (folder / "node_modules" / "helper").mkdir(parents=True)
        (folder / "node_modules" / "helper" / "index.js").write_text("exports.fail = () => null.x;")
        (folder / "package.json").write_text("{}")
        (folder / "main.mjs").write_text(NODE)
        return said(["node", str(folder / "main.mjs")], "fail")

    stack = stack_in(tmp_path / "plain")
    assert "(/opt/server/node_modules/helper/index.js:1:" in stack
    assert "(file:///opt/server/main.mjs:" in stack
    assert stack_in(tmp_path / "deeper" / "@my café") == stack


def test_a_virtual_environment_behind_a_link_and_its_interpreter_are_fixed(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "real" / "env"], check=True)
    (tmp_path / "link").symlink_to(tmp_path / "real")
    script = toy(tmp_path, "@tool\ndef where():\n    return f'{sys.prefix} {json.__file__}'")[-1]
    prefix, library = said([str(tmp_path / "link" / "env" / "bin" / "python"), script], "where").split()
    assert prefix == "/opt/server"
    assert library.startswith(("/opt/runtime/lib/", "/usr/"))


def test_a_quoted_path_leads_back_to_the_file_and_other_paths_are_left(tmp_path):
    source = """
        @tool
        def size(path: str):
            return f"{len(open(path).read()) > 0} {path} {sys.path[0]}-old {sys.path[0]}/notes/a"
    """
    command, folder = toy(tmp_path, source), tmp_path / "server"
    (folder / "notes").mkdir()
    answer = said(command, "size", {"path": "/opt/server/server.py"}, mounts=(f"{folder}/notes",))
    assert answer == f"True /opt/server/server.py {folder}-old {folder}/notes/a"


@pytest.mark.parametrize("fixed", [True, False])
def test_calls_in_flight_follow_their_bank(tmp_path, fixed):
    command = toy(tmp_path, "@tool\ndef where():\n    return __file__")
    server, messages = serving(command, fixed=fixed), []
    probes = (Probe((Call("where", {}),), "none", 10.0, in_flight=True),) * 3
    run_batch(Batch("b", server.target, probes), server, messages.append, set)
    answers = [each for each in messages if isinstance(each, Answered) and each.in_flight]
    texts = [each.observations[0].output["content"][0]["text"] for each in answers]
    assert texts == ["/opt/server/server.py" if fixed else command[-1]] * 3
