// An MCP server that the official client reaches by URL. It answers at once, since the client's timers are real ones.
import type { World } from "./World.js";

export const TOOL_SERVER_URL = "https://tools.example/mcp";

const inputSchema = { type: "object", properties: { order: { type: "string" } } };
const TOOLS = [
  { name: "lookup", inputSchema, annotations: { readOnlyHint: true } },
  { name: "refund", inputSchema },
];

interface Request {
  readonly id?: number | string;
  readonly method: string;
  readonly params: { readonly protocolVersion: string; readonly name: string; readonly arguments: { order: string } };
}

export interface ToolServer {
  /** Judges what a model was told of a call. */
  readonly modelSaw: (tool: string, order: string, result: string) => void;
}

const realFetch = globalThis.fetch;

const networkError = (code: string): Error =>
  new TypeError("fetch failed", { cause: Object.assign(new Error(code), { code }) });

/** The client calls the global `fetch`, so this takes the place of the last episode's server there. */
export const startToolServer = (world: World): ToolServer => {
  const { random, note, violate } = world;
  /** By tool and order: how often it was called, and the result that the model was given. */
  const counts = new Map<string, number>();
  const results = new Map<string, string>();
  const fails = (): boolean => world.injectingFaults && random.happens(0.1);

  const callTool = ({ name, arguments: { order } }: Request["params"]): object => {
    if (fails()) throw networkError("ECONNREFUSED");
    const call = `${name} for ${order}`;
    const count = (counts.get(call) ?? 0) + 1;
    counts.set(call, count);
    note(`the tool ${call} is called`);
    if (results.has(call)) violate("a tool call with a result was made again", call);
    else if (count > 1 && name === "refund") violate("a tool call in doubt was made again", call);
    if (fails()) throw networkError("ECONNRESET");
    return { content: [{ type: "text", text: `result ${count}` }] };
  };

  const outcomeOf = ({ method, params }: Request): object => {
    if (method === "tools/call") return { result: callTool(params) };
    if (method === "tools/list") return { result: { tools: TOOLS } };
    if (method !== "initialize") return { error: { code: -32601, message: "Method not found" } };
    const serverInfo = { name: "shop", version: "1" };
    return { result: { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo } };
  };

  globalThis.fetch = async (url, init) => {
    if (String(url) !== TOOL_SERVER_URL) return realFetch(url, init);
    if (init?.method !== "POST") return new Response(null, { status: 405 });
    const request: Request = JSON.parse(String(init.body));
    if (request.id === undefined) return new Response(null, { status: 202 });
    return Response.json({ jsonrpc: "2.0", id: request.id, ...outcomeOf(request) });
  };

  return {
    modelSaw: (tool, order, result) => {
      const call = `${tool} for ${order}`;
      const isResult = result.startsWith("result");
      note(`the model is told of ${call}: ${result.slice(0, 48)}`);
      if ((results.get(call) ?? result) !== result || (isResult && !counts.has(call)))
        violate("a tool's result changed", call);
      if (isResult) results.set(call, result);
    },
  };
};
