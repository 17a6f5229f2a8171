// Tools that behave and tools that do not. Run as a program it serves them on stdio.
import { fromJsonSchema, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

export const makeServer = (calls = []) => {
  const server = new McpServer({ name: "test", version: "1" });
  const tool = (name, annotations, run) =>
    server.registerTool(name, { inputSchema: fromJsonSchema({ type: "object" }), annotations }, async (input) => {
      calls.push(name);
      return { content: [{ type: "text", text: await run(input) }] };
    });
  tool("read", { readOnlyHint: true }, () => `pid ${process.pid}, env ${process.env.GIVEN} ${process.env.VITEST}`);
  tool("huge", { readOnlyHint: true }, () => "\u0001".repeat(1_000_000));
  tool("throws", { readOnlyHint: true }, () => Promise.reject(new Error("out of stock")));
  tool("write", {}, ({ note }) => `wrote ${note}`);
  tool("hangs", {}, () => new Promise(() => {}));
  tool("dies", {}, () => process.exit(1));
  return server;
};

if (process.argv[2] === "stdio") serveStdio(() => makeServer());
