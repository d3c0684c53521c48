"""Two versions of a small server, compared through the Python API."""

import shutil
import textwrap
from pathlib import Path

import probeid
from tests.support.toy import toy

NODE_RUNTIME = """
const text = (value) => ({ content: [{ type: "text", text: JSON.stringify(value) }] });
const properties = { account: { type: "string" }, amount: { type: "integer" } };
const inputSchema = { type: "object", properties, required: ["account", "amount"] };
const tools = [{ name: "pay", inputSchema }];
const about = { protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo: { name: "toy" } };
require("readline").createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method, params } = JSON.parse(line);
  const call = async () => text(await pay(params.arguments.account, params.arguments.amount));
  const failed = (error) => ({ ...text(error.message), isError: true });
  const answer = () => call().catch(failed);
  const result = { initialize: () => about, "tools/list": () => ({ tools }), "tools/call": answer }[method];
  const reply = result ? { result: await result() } : { error: { code: -32601, message: "" } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
});
"""


def node_toy(folder, source, name):
    """The command of a server whose one tool is the function `pay(account, amount)` in `source`."""
    script = Path(folder) / name / "server.js"
    script.parent.mkdir(parents=True, exist_ok=True)
    script.write_text(textwrap.dedent(source) + NODE_RUNTIME)
    return [shutil.which("node"), str(script)]


def compared(folder, old, new, write=toy, **settings):
    """The report on the one server."""
    before, after = (probeid.Server(write(folder, *pair)) for pair in ((old, "old"), (new, "new")))
    (server,) = probeid.compare("toy", after, old=before, **{"seed": 1} | settings).servers
    return server


def evidence_in(server):
    return [*server.evidence, *(evidence for tool in server.tools for evidence in tool.evidence)]
