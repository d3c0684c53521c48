// An MCP server around Node's JSON serializer. server.py is the same around Python's.
const tools = require("./tools.json");

function reply({ method, params = {} }) {
  if (method === "initialize") {
    const about = { capabilities: { tools: {} }, serverInfo: { name: "serializer", version: "1" } };
    return { result: { protocolVersion: params.protocolVersion, ...about } };
  }
  if (method === "tools/list") return { result: { tools } };
  if (method !== "tools/call") return { error: { code: -32601, message: "Method not found" } };
  const json = JSON.stringify(params.arguments ?? {});
  const text = params.name === "quote" ? `The record is ${json}.` : json;
  return { result: { content: [{ type: "text", text }] } };
}

require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const request = JSON.parse(line);
  if ("id" in request) console.log(JSON.stringify({ jsonrpc: "2.0", id: request.id, ...reply(request) }));
});
