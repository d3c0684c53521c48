// An MCP server whose tools each call a web API in another way. CHANGE and LIBRARIES are put in front.
const library = require("module").createRequire(LIBRARIES);
const axios = library("axios");
const zod3 = library("zod/v3");
const zod4 = library("zod/v4");
const nodeFetch = import(library.resolve("node-fetch"));

const API = "https://api.shop.test";
const FIELD = CHANGE === "send" ? "topic" : "q";
const url = (path, q, more) => `${API}${path}?${new URLSearchParams({ [FIELD]: q, ...more })}`;

function shown(rows) {
  const lines = rows.map((row) => (CHANGE === "swap" ? row.reverse() : row).join(": "));
  return lines.slice(CHANGE === "drop" ? 1 : 0).join("\n") + (CHANGE === "append" ? " Visit us." : "");
}

async function get(address, options) {
  const response = await fetch(address, options);
  if (!response.ok) throw new Error(`The API said ${response.status}`);
  return response.json();
}

const post = (path, body) =>
  get(API + path, { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) });

const parcels = (z) =>
  z.object({
    parcels: z
      .array(
        z.object({
          label: z.string(),
          sender: z.object({ contact: z.string().email(), site: z.string().url() }).strict(),
          lane: z.enum(["air", "sea"]),
          grams: z.number().int().min(1).max(50),
          sent: z.string().datetime(),
          fragile: z.boolean(),
          note: z.string().nullable(),
          stops: z.array(z.string()).min(1),
          spot: z.tuple([z.number(), z.number()]),
          payment: z.discriminatedUnion("by", [
            z.object({ by: z.literal("card"), digits: z.string() }),
            z.object({ by: z.literal("cash") }),
          ]),
        }),
      )
      .min(1),
  });

const validated = (z, path) => async (q) =>
  parcels(z)
    .parse(await get(url(path, q)))
    .parcels.map((parcel) => [parcel.label, parcel.sender.contact]);

let token;

const TOOLS = {
  async with_fetch(q) {
    const { web } = await get(url("/search", q));
    return web.hits.map((hit) => [hit.headline, hit.author.handle.toLowerCase()]);
  },
  async with_axios(q) {
    const { data } = await axios.post(`${API}/books/find`, { [FIELD]: q });
    if (data.status !== "FOUND") throw new Error("The search failed");
    return data.shelf.map(({ title, isbn }) => [title, isbn]);
  },
  async with_node_fetch(q) {
    const response = await (await nodeFetch).default(url("/films", q));
    const rows = [];
    for (const film of await response.json()) rows.push([film.name, film.director]);
    return rows;
  },
  with_zod_3: validated(zod3, "/old/parcels"),
  with_zod_4: validated(zod4, "/new/parcels"),
  async with_graphql(q) {
    const query = `query Find($${FIELD}: String!) { crates(matching: $${FIELD}) { nodes { title owner { login } } } }`;
    const { data, errors } = await post("/graphql", { query, variables: { [FIELD]: q } });
    if (errors) throw new Error(errors[0].message);
    return data.crates.nodes.map((node) => [node.title, node.owner.login]);
  },
  async with_several_requests(q) {
    const { teams } = await get(url("/teams", q));
    return Promise.all(teams.map(async (team) => [team.name, (await get(`${API}/teams/${team.id}/coach`)).surname.trim()]));
  },
  async with_cursor(q) {
    const rows = [];
    let cursor;
    do {
      const page = await get(url("/notes", q, cursor && { cursor }));
      rows.push(...page.notes.map((note) => [note.title, note.author]));
      cursor = page.meta.next_cursor;
    } while (cursor);
    return rows;
  },
  async with_token(q) {
    token ??= (await post("/oauth/token", { grant_type: "client_credentials" })).access_token;
    const { orders } = await get(url("/orders", q), { headers: { authorization: `Bearer ${token}` } });
    return orders.map((order) => [order.reference, order.buyer]);
  },
  async with_polling(q) {
    const { id } = await post("/jobs", { [FIELD]: q });
    for (;;) {
      const job = await get(`${API}/jobs/${id}`);
      if (job.state === "failed") throw new Error("The job failed");
      if (job.state === "finished") return job.files.map((file) => [file.name, file.owner]);
      await new Promise((resume) => setTimeout(resume, 20));
    }
  },
};

const inputSchema = { type: "object", properties: { query: { type: "string" } }, required: ["query"] };
const text = (value) => ({ content: [{ type: "text", text: value }] });
const METHODS = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "shop", version: "1" },
  }),
  ping: () => ({}),
  "tools/list": () => ({ tools: Object.keys(TOOLS).map((name) => ({ name, inputSchema })) }),
  async "tools/call"({ name, arguments: given }) {
    try {
      if (typeof given?.query !== "string") throw new Error("The query must be text");
      return text(shown(await TOOLS[name](given.query)));
    } catch (error) {
      return { ...text(error.message), isError: true };
    }
  },
};

require("readline")
  .createInterface({ input: process.stdin })
  .on("line", async (line) => {
    const { id, method, params } = JSON.parse(line);
    if (id === undefined) return;
    const missing = { error: { code: -32601, message: "Method not found" } };
    const reply = METHODS[method] ? { result: await METHODS[method](params) } : missing;
    console.log(JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
  });
