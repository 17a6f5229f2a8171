import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setImmediate } from "node:timers/promises";
import { RunAgentInputSchema } from "@ag-ui/core/schemas";
import { expect, it, onTestFinished } from "@effect/vitest";
import { eventually, makeInstallation } from "../support/gatewayProcess.js";
import { FAILED, httpAgent, STAFF, sse, withAgent } from "./world.js";

const agent = httpAgent;
const has = (text) => expect.stringContaining(text);
const say = (messageId, delta, more = {}) => ({ type: "TEXT_MESSAGE_CHUNK", messageId, delta, ...more });
const FINISHED = { type: "RUN_FINISHED", threadId: "t", runId: "r" };
const interrupted = (...interrupts) => ({
  ...FINISHED,
  outcome: { type: "interrupt", interrupts: interrupts.map((one) => ({ reason: "input", ...one })) },
});

withAgent("an http agent gets a run input that a script can read, and answers in JSON", { agent }, function* (w) {
  w.serve = (_, count) =>
    count === 1
      ? { json: { text: "b", poll: null, blocks: ["a"], approval: { id: "x", text: "Sure?" } } }
      : { status: 204 };
  yield* w.say("hi", { attachments: [{ kind: "file", name: "a.txt", ref: "aGk=" }] });
  yield* w.eventually(() => w.room.texts().length === 3);
  yield* w.say("again");
  expect(w.room.texts()).toEqual(["a", "b", "Sure?"]);
  const [{ url, headers, body }, second] = w.requests;
  expect([url.pathname, headers["idempotency-key"], body.threadId]).toEqual(["/agent/", body.id, body.sessionKey]);
  expect(body).toMatchObject({ text: "hi", media: [{ content: "aGk=" }] });
  expect(RunAgentInputSchema.parse(second.body).messages).toMatchObject([
    { id: body.id },
    { role: "assistant" },
    { content: "again" },
  ]);
  expect(JSON.stringify(second.body)).not.toContain("aGk=");
});

withAgent("its JSON can ask a question and hand off", { agent, ...STAFF }, function* (w) {
  w.serve = ({ answers }) => ({
    json: answers
      ? { text: `Thanks, ${answers[0].value}`, handoff: {} }
      : { text: "First:", question: { text: "Name?" } },
  });
  for (const text of ["hi", "Ann"]) yield* w.say(text);
  expect(w.room.texts()).toEqual(["First:", has("Name?"), "Thanks, Ann", has("our staff")]);
  expect(new Set(w.requests.map(({ headers }) => headers["idempotency-key"])).size).toBe(2);
});

withAgent("its AG-UI stream shows messages, and no reasoning or arguments", { agent }, function* (w) {
  w.serve = () =>
    sse(
      { type: "REASONING_MESSAGE_CONTENT", messageId: "r", delta: "SECRET" },
      { type: "TEXT_MESSAGE_START", messageId: "1", role: "assistant" },
      { type: "TEXT_MESSAGE_CONTENT", messageId: "1", delta: "é" },
      { type: "TEXT_MESSAGE_END", messageId: "1" },
      { type: "TOOL_CALL_START", toolCallId: "t", toolCallName: "search" },
      { type: "TOOL_CALL_ARGS", toolCallId: "t", delta: "SECRET" },
      2,
      say("s", "SECRET", { role: "system" }),
      say("2", "😀"),
      { type: "CUSTOM", name: "waybill.final", value: { reaction: "👍" } },
      FINISHED,
    );
  yield* w.say("hi", { id: "m" });
  yield* w.gateway.advance("3 seconds");
  expect([w.room.texts(), w.room.get("m").reactions]).toEqual([["é", "😀"], ["👍"]]);
  expect(w.everShown.join()).toMatch(/^(?!.*SECRET).*search/s);
});

withAgent(
  "interrupts follow their response schemas",
  { agent, allowFrom: ["you"], questionTimeout: "1m" },
  function* (w) {
    const first = sse(
      { type: "TOOL_CALL_CHUNK", toolCallId: "t", toolCallName: "deploy", delta: '{"to":"prod"}' },
      interrupted(
        { id: "bool", toolCallId: "t", responseSchema: { type: "boolean" } },
        { id: "enum", message: "Size?", responseSchema: { enum: [10, 20] } },
        {
          id: "text",
          message: "Name?",
          responseSchema: { type: "object", properties: { name: { type: "string" } }, required: ["name"] },
        },
        { id: "list", message: "Tags?", responseSchema: { type: "array" } },
        { id: "late" },
      ),
    );
    w.serve = ({ resume }) => (resume ? sse(say("1", "done"), FINISHED) : first);
    for (const text of ["hi", "yes", "20", "Ann", '["a"]']) yield* w.say(text);
    yield* w.gateway.advance("1 minute");
    expect(w.room.texts()[0]).toContain('May I run deploy?\nto: "prod"');
    expect(
      RunAgentInputSchema.parse(w.requests[1].body).resume.map(({ payload, status }) => payload ?? status),
    ).toEqual([true, 20, { name: "Ann" }, ["a"], "cancelled"]);
  },
);

withAgent("its failures are named, and only RUN_ERROR's message is repeated", { agent }, function* (w) {
  const leak = "sk-1 private words";
  const cases = [
    [/answered 500$/, { status: 500, body: leak }],
    [/ended before RUN_FINISHED/, sse(say("1", "a"))],
    [/No complete answer/, sse(say("1", "a"), new Error("reset"))],
    [
      /RUN_ERROR \(boom\): "no tool for <redacted>"/,
      sse({ type: "RUN_ERROR", code: "boom", message: "no tool for sk-1" }),
    ],
    [/not valid JSON/, sse(leak)],
    [/not valid at delta/, sse(say("1", [leak]))],
    [/not valid at text/, { json: { text: [leak] } }],
    [/must be a JSON object/, { json: { reply: leak } }],
    [/larger than/, { body: "x".repeat(33 * 1024 * 1024) }],
  ];
  for (const [index, [reason, response]] of cases.entries()) {
    w.serve = () => response;
    yield* w.say("private words", { sender: `s${index}` });
    yield* w.gateway.advance("3 seconds");
    expect(w.room.texts(`s${index}`)).toEqual([FAILED]);
    expect((yield* w.records).at(-1).reason).toMatch(reason);
  }
  expect(w.requests.filter(({ body }) => body.sender.id === "s0")).toHaveLength(3);
  expect(w.logged()).toContain("no tool for");
  expect(w.logged()).not.toMatch(/sk-1|private/);
});

it("a real connection is read wherever its bytes break, and is closed when the turn is stopped", async () => {
  const closed = [];
  const server = createServer(async (request, response) => {
    const { text } = await json(request);
    response.writeHead(200, { "content-type": "text/event-stream" }).on("close", () => closed.push(text));
    const events = [say("1", "é😀"), say("2", "!"), ...(text === "hang" ? [] : [FINISHED])];
    for (const byte of Buffer.from(events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("")))
      await setImmediate(response.write(Buffer.of(byte)));
  });
  onTestFinished(() => server.close().closeAllConnections());
  await once(server.listen(0, "127.0.0.1"), "listening");
  const agents = { main: { type: "http", url: `http://127.0.0.1:${server.address().port}` } };
  const gateway = await makeInstallation({
    agents,
    accounts: { a: { channel: "qa", dm: "open", live: "off" } },
  }).start();
  const texts = async () =>
    (await gateway.request("/hooks/a")).body.messages.filter(({ fromBot }) => fromBot).map(({ text }) => text);
  for (const text of ["hi", "hang"]) await gateway.request("/hooks/a", { text });
  await eventually(async () => (await texts()).length === 3);
  await gateway.request("/hooks/a", { text: "/stop" });
  await eventually(() => closed.includes("hang"));
  expect((await texts()).slice(0, 3)).toEqual(["é😀", "!", "é😀"]);
});
