import { once } from "node:events";
import { createServer } from "node:http";
import { afterAll, expect } from "@effect/vitest";
import { getRequestListener } from "@hono/node-server";
import { createMcpHandler } from "@modelcontextprotocol/server";
import * as Either from "effect/Either";
import { makeServer } from "./mcpServer.mjs";
import { completion, FAILED, openai, STAFF, toolCall, withAgent } from "./world.js";

const calls = [];
const handler = createMcpHandler(() => makeServer(calls));
const server = createServer(
  getRequestListener(
    (request) =>
      request.headers.get("x-key") === "key-1" ? handler.fetch(request) : new Response(null, { status: 401 }),
    { overrideGlobalObjects: false },
  ),
);
await once(server.listen(0, "127.0.0.1"), "listening");
afterAll(() => server.close().closeAllConnections());

const overHttp = { url: `http://127.0.0.1:${server.address().port}/mcp`, headers: { "X-Key": "key-1" } };
const overStdio = { command: process.execPath, args: ["test/agents/mcpServer.mjs", "stdio"], env: { GIVEN: "yes" } };
const has = (text) => expect.stringContaining(text);

/** The model makes each round's calls and then says "done". It gives what the model was told of them. */
function* converse(w, ...rounds) {
  const [first, answered] = [w.requests.length, w.room.texts().filter((text) => text === "done").length];
  w.serve = (_, count) =>
    rounds[count - first - 1] ? completion(rounds[count - first - 1], "tool_calls") : completion("done");
  yield* w.say("go");
  yield* w.eventually(() => w.room.texts().filter((text) => text === "done").length > answered);
  return w.requests
    .at(-1)
    .body.messages.filter(({ role }) => role === "tool")
    .map(({ content }) => content);
}

withAgent(
  "a stdio server gets only its own environment, is started again after it dies, and ends when idle",
  { agent: openai({ mcpServers: { s: overStdio }, autoApprove: ["s.dies"] }) },
  function* (w) {
    const told = yield* converse(
      w,
      toolCall("read", ""),
      toolCall("dies", {}),
      toolCall("dies", {}),
      toolCall("read", {}),
    );
    expect(told).toEqual([has("env yes undefined"), has("unknown"), has("unknown"), has("pid")]);
    expect(told[3]).not.toBe(told[0]);
    expect((yield* w.records)[0].journal.steps.map(({ status }) => status)).toEqual(["done", "unknown", "done"]);
    expect(yield* converse(w, toolCall("read", {}))).toEqual([told[3]]);
    expect(w.requests.at(-1).body.messages.findLast(({ role }) => role === "user").content).toMatch(
      /yourActionsInTheLastTurn.*s\.dies/,
    );
    yield* w.gateway.time.leap("7 hours");
    yield* w.eventually(() => Either.isLeft(Either.try(() => process.kill(Number(/\d+/.exec(told[3])[0]), 0))));
  },
);

withAgent(
  "bad calls and bad results go back to the model as errors",
  { agent: openai({ mcpServers: { s: { ...overHttp, timeout: "2s" } }, autoApprove: "hangs" }) },
  function* (w) {
    const told = yield* converse(
      w,
      toolCall("nope", {}),
      toolCall("write", '{"note": '),
      toolCall("write", "[]"),
      toolCall("write", '{"note": [1234567890123456789]}'),
      toolCall("throws", {}),
      toolCall("huge", {}),
      toolCall("hangs", {}),
    );
    expect(told).toEqual([
      has("no such tool"),
      has("one JSON object"),
      has("one JSON object"),
      has("would lose digits"),
      has("out of stock"),
      has("Only the first 40000"),
      has("unknown"),
    ]);
    for (const { tool_calls = [] } of w.requests.at(-1).body.messages)
      for (const call of tool_calls) expect(call.function.arguments).toMatch(/^\{(.*123456789\])?\}$/);
  },
);

withAgent(
  "calls are read as each server streams them, and given back with what it requires",
  { agent: openai({ mcpServers: { s: overHttp }, autoApprove: "write" }) },
  function* (w) {
    const piece = (index, id, name, text) => ({ tool_calls: [{ index, id, function: { name, arguments: text } }] });
    const interleaved = [
      { reasoning_content: "hm" },
      piece(0, "a", "write", '{"no'),
      piece(1, "b", "write", ""),
      piece(0, null, null, 'te":1}'),
      piece(1, null, null, '{"note":2}'),
    ];
    const signature = { google: { thought_signature: "sig" } };
    const unnumbered = [
      toolCall("write", { note: 3 }, { index: undefined, id: "", extra_content: signature }),
      toolCall("write", { note: 4 }, { index: undefined, id: "" }),
    ];
    expect(yield* converse(w, interleaved, unnumbered)).toEqual(["wrote 1", "wrote 2", "wrote 3", "wrote 4"]);
    expect(w.requests.at(-1).body.messages.filter(({ role }) => role === "assistant")).toMatchObject([
      { reasoning_content: "hm", tool_calls: [{ id: "a" }, { id: "b" }] },
      { tool_calls: [{ id: expect.stringMatching(/^\w{9}$/), extra_content: signature }, {}] },
    ]);
  },
);

withAgent(
  "a tool that writes asks first, showing its arguments as text, and an outage does not repeat it",
  { agent: openai({ mcpServers: { s: overHttp } }), ...STAFF },
  function* (w) {
    const note = "**x**\namount: 1\u202e";
    const answers = [
      completion(["One moment.", toolCall("write", { note })]),
      completion(toolCall("write", { note: 2 })),
      "refuse",
      completion("done"),
    ];
    w.serve = (_, count) => answers[count - 1];
    calls.length = 0;
    yield* w.say("go");
    yield* w.eventually(() => w.desk.visible().length === 1);
    expect(w.desk.texts()[0]).toContain('May I run write?\nnote: "**x**\\namount: 1\\u{202e}"');
    yield* w.press(w.desk.visible()[0], "Deny");
    yield* w.eventually(() => w.desk.visible().length === 2);
    expect(calls).toEqual([]);
    yield* w.press(w.desk.visible()[1], "Approve");
    yield* w.eventually(() => w.room.texts().includes("done"));
    expect(calls).toEqual(["write"]);
    expect(w.room.texts()).toEqual(["One moment.", has("our staff"), has("our staff"), "done"]);
    expect(w.requests[3].body.messages.filter(({ role }) => role === "tool")).toMatchObject([
      { content: has("denied") },
      { content: "wrote 2" },
    ]);
  },
);

withAgent(
  "servers that cannot be reached are named to the model and the operator",
  {
    agent: openai({ mcpServers: { gone: { command: "no-such-program" }, locked: { url: overHttp.url }, s: overHttp } }),
  },
  function* (w) {
    expect(yield* converse(w, toolCall("read", {}))).toEqual([has("pid")]);
    expect(w.requests[0].body.messages[0].content).toMatch(/"gone" are unavailable.*"locked" are unavailable/s);
    expect(w.logged()).toMatch(/MCP server \\"gone\\" of agent main is unavailable.*ENOENT/);
  },
);

withAgent(
  "a server that failed is tried again although the clock was set back",
  { agent: openai({ mcpServers: { gone: { command: "no-such-program" } } }) },
  function* (w) {
    yield* converse(w);
    w.gateway.time.stepClock(-86_400_000);
    yield* w.gateway.advance("5 minutes");
    yield* converse(w);
    expect(w.logged().match(/of agent main is unavailable/g)).toHaveLength(2);
  },
);

withAgent("a model that never stops calling tools ends with a notice", { agent: openai() }, function* (w) {
  w.serve = () => completion(toolCall("nope", {}));
  yield* w.say("go");
  expect([w.room.texts(), w.requests.length]).toEqual([[FAILED], 25]);
});
