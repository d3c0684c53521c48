import { readFileSync } from "node:fs";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const { command, env, generation, calls } = JSON.parse(readFileSync(0, "utf8"));
const mode = generation === "stateless" ? { pin: "2026-07-28" } : "legacy";
const client = new Client({ name: "typescript", version: "1" }, { versionNegotiation: { mode } });
await client.connect(new StdioClientTransport({ command: command[0], args: command.slice(1), env }));

const seen = {
  version: client.getNegotiatedProtocolVersion(),
  instructions: client.getInstructions(),
  tools: await client.listTools(),
  answers: [],
};
for (const [name, args] of calls) {
  const answer = client.callTool({ name, arguments: args }, { timeout: 300_000, onprogress() {} });
  seen.answers.push(await answer.catch((error) => error.message));
}
if (client.getServerCapabilities().prompts) seen.prompts = await client.listPrompts();
if (client.getServerCapabilities().resources) seen.resources = await client.listResources();
await client.close();
console.log(JSON.stringify(seen));
