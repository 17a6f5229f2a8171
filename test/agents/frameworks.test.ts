// The AI SDK, Mastra and the Agent Client Protocol, each through its own packages. Only the model is scripted.
import { RunAgentInputSchema } from "@ag-ui/core/schemas";
import { EventEncoder } from "@ag-ui/encoder";
import { MastraAgent } from "@ag-ui/mastra";
import { describe, expect } from "@effect/vitest";
import { Mastra } from "@mastra/core";
import { Agent } from "@mastra/core/agent";
import { InMemoryStore } from "@mastra/core/storage";
import { createTool } from "@mastra/core/tools";
import { Memory } from "@mastra/memory";
import { APICallError, generateText, jsonSchema, stepCountIs, streamText, tool } from "ai";
import { convertArrayToReadableStream, MockLanguageModelV3 } from "ai/test";
import * as Effect from "effect/Effect";
import { z } from "zod";
import { FAILED, httpAgent, STAFF, withAgent } from "./world.js";

const has = (text) => expect.stringContaining(text);
const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
const REFUND = { type: "tool-call", toolCallId: "c1", toolName: "refund", input: '{"order":"1042"}' };
const isAfterTool = ({ prompt }) => prompt.at(-1).role === "tool";

/** `answer` gives the content for a call: strings, and the provider's own parts. */
const modelOf = (answer, reason = undefined) => {
  const contentOf = (call) =>
    [answer(call)].flat().map((part) => (typeof part === "string" ? { type: "text", text: part } : part));
  const finishOf = (content) => ({
    usage,
    finishReason: { unified: reason ?? (content.at(-1)?.type === "tool-call" ? "tool-calls" : "stop") },
  });
  const streamed = ({ type, text, ...part }) =>
    text === undefined
      ? { type, ...part }
      : [
          { type: `${type}-start`, id: type },
          ...text.split(/(?= )/).map((delta) => ({ type: `${type}-delta`, id: type, delta })),
          { type: `${type}-end`, id: type },
        ];
  return new MockLanguageModelV3({
    doGenerate: async (call) => ({ content: contentOf(call), ...finishOf(contentOf(call)), warnings: [] }),
    doStream: async (call) => {
      const content = contentOf(call);
      return {
        stream: convertArrayToReadableStream([...content.flatMap(streamed), { type: "finish", ...finishOf(content) }]),
      };
    },
  });
};
const refunding = () =>
  modelOf((call) =>
    isAfterTool(call)
      ? `Result: ${call.prompt.at(-1).content[0].output.value ?? "denied"}`
      : [{ type: "reasoning", text: "SECRET" }, "Let me see to it.", REFUND],
  );
const inputSchema = jsonSchema({ type: "object" });
const FORMS = {
  "a stream's result": streamText,
  "its fullStream": (options) => streamText(options).fullStream,
  "a whole result": generateText,
};

describe("the AI SDK", () => {
  for (const [form, call] of Object.entries(FORMS))
    withAgent(`${form} is returned as it is, and needsApproval asks staff across a restart`, STAFF, function* (w) {
      const refunds = [];
      w.agent = async (turn) => {
        const refund = tool({
          inputSchema,
          needsApproval: true,
          execute: (input) => turn.step("refund", () => refunds.push(input) && "paid", { input }),
        });
        return call({
          model: refunding(),
          messages: await turn.modelMessages(),
          tools: { refund },
          stopWhen: stepCountIs(5),
        });
      };
      yield* w.say("refund");
      yield* w.eventually(() => w.desk.visible().length === 1);
      yield* w.gateway.restart;
      yield* w.press(w.desk.visible()[0], "Approve");
      yield* w.eventually(() => w.room.texts().includes("Result: paid"));
      expect(w.desk.texts()).toEqual([has('May I run refund?\norder: "1042"')]);
      expect(w.room.texts()).toEqual(["Let me see to it.", has("our staff"), "Result: paid"]);
      expect([refunds, w.everShown.join().includes("SECRET")]).toEqual([[{ order: "1042" }], false]);
    });

  withAgent("a question from inside a tool follows its lead-in, and the next turn has the history", {}, function* (w) {
    const model = refunding();
    w.agent = async (turn) => {
      const refund = tool({ inputSchema, execute: async () => (await turn.ask("Why?")).value });
      return streamText({ model, messages: await turn.modelMessages(), tools: { refund }, stopWhen: stepCountIs(5) });
    };
    yield* w.say("refund");
    yield* w.eventually(() => w.room.texts().includes("Why?"));
    yield* w.say("too small");
    yield* w.eventually(() => w.room.texts().includes("Result: too small"));
    expect(w.room.texts()).toEqual(["Let me see to it.", has("Why?"), "Result: too small"]);
    yield* w.say("thanks");
    yield* w.eventually(() => model.doStreamCalls.length === 3);
    expect(model.doStreamCalls[2].prompt.map(({ role }) => role)).toEqual(["user", "assistant", "user"]);
  });

  withAgent("an outage is waited out, and an empty or cut-off answer does not pass as whole", {}, function* (w) {
    let tries = 0;
    const busy = modelOf(() => {
      if (++tries < 3) throw new APICallError({ message: "busy", url: "", requestBodyValues: {}, statusCode: 503 });
      return "back";
    });
    const models = { busy, empty: modelOf(() => []), long: modelOf(() => "The first", "length") };
    w.agent = ({ text }) => streamText({ model: models[text], prompt: text, maxRetries: 0, onError: () => {} });
    for (const sender of Object.keys(models)) yield* w.say(sender, { sender });
    yield* w.eventually(() => w.room.texts().length === 3);
    expect(Object.keys(models).flatMap((sender) => w.room.texts(sender))).toEqual(["back", FAILED, has("cut off")]);
  });
});

describe("Mastra, over AG-UI", () => {
  const serving = (options) => {
    const storage = new InMemoryStore();
    const agent = new Agent({ id: "a", name: "a", instructions: "Help.", memory: new Memory({ storage }), ...options });
    const mastra = new Mastra({ agents: { agent }, storage, logger: false });
    return (body) =>
      Effect.async((resume) => {
        const [encoder, events] = [new EventEncoder(), []];
        const end = () =>
          resume(Effect.succeed({ headers: { "content-type": encoder.getContentType() }, body: events.join("") }));
        new MastraAgent({ agent: mastra.getAgent("agent") })
          .run(RunAgentInputSchema.parse(body))
          .subscribe({ next: (event) => events.push(encoder.encode(event)), complete: end, error: end });
      });
  };
  function* exchange(w, text) {
    const before = w.room.texts().length;
    yield* w.say(text);
    yield* w.eventually(() => w.room.texts().length > before);
    return w.room.visible().at(-1);
  }

  withAgent("its memory holds each message once, and /new starts afresh", { agent: httpAgent }, function* (w) {
    w.serve = serving({
      model: modelOf(({ prompt }) => `saw ${prompt.filter(({ role }) => role !== "system").length}`),
    });
    for (const text of ["one", "two", "three", "/new", "four"]) yield* exchange(w, text);
    expect(w.room.texts()).toEqual(["saw 1", "saw 3", "saw 5", has("new conversation"), "saw 1"]);
  });

  withAgent("an approval shows its tool", { agent: httpAgent, allowFrom: ["you"] }, function* (w) {
    const refund = createTool({
      id: "refund",
      description: "Refund",
      inputSchema: z.object({ order: z.string() }),
      requireApproval: true,
      execute: async () => "paid",
    });
    w.serve = serving({ model: refunding(), tools: { refund } });
    yield* w.say("refund");
    yield* w.eventually(() => w.room.visible().at(-1)?.buttons);
    yield* w.press(w.room.visible().at(-1), "Approve");
    yield* w.eventually(() => w.room.texts().length === 3);
    expect(w.room.texts()).toEqual([
      "Let me see to it.",
      'May I run refund?\norder: "1042"\n\nApproved by you.',
      "Result: paid",
    ]);
  });

  withAgent(
    "a suspended tool gets the answer that its schema asks for",
    { agent: httpAgent, cards: true },
    function* (w) {
      const refund = createTool({
        id: "refund",
        description: "Refund",
        inputSchema: z.object({ order: z.string() }),
        suspendSchema: z.object({ message: z.string() }),
        resumeSchema: z.object({ method: z.enum(["card", "voucher"]), amount: z.number() }),
        execute: async (_, { agent }) =>
          agent.resumeData
            ? `${agent.resumeData.method} ${agent.resumeData.amount + 1}`
            : agent.suspend({ message: "How?" }),
      });
      w.serve = serving({ model: refunding(), tools: { refund } });
      yield* w.say("refund");
      yield* w.eventually(() => w.room.visible().at(-1)?.buttons);
      yield* w.say("", { press: { token: w.room.visible().at(-1).buttons[0].token, values: { f0: "1", f1: "79" } } });
      yield* w.eventually(() => w.room.texts().length === 3);
      expect(w.room.texts().slice(1)).toEqual([has("How?"), "Result: voucher 80"]);
    },
  );
});

describe("a coding agent, over ACP", () => {
  const acp = (...args) => ({
    type: "acp",
    command: process.execPath,
    args: ["acpAgent.mjs", ...args],
    cwd: "test/agents",
  });
  function* until(w, text, expected) {
    if (text) yield* w.say(text);
    yield* w.eventually(() => w.room.texts().at(-1)?.includes(expected));
  }

  withAgent("marks an answer that was cut off, with cards on too", { agent: { ...acp(), cards: true } }, function* (w) {
    yield* w.say("long");
    yield* w.eventually(() => w.room.texts().length > 0);
    yield* w.gateway.advance("3 seconds");
    expect(w.room.texts()).toEqual([expect.stringMatching(/^It begins\n\n.*cut off/)]);
  });

  withAgent(
    "asks before it acts, is cancelled by /stop, and keeps its session until /new",
    { agent: acp(), allowFrom: ["you"] },
    function* (w) {
      yield* until(w, "clean", "May I run");
      yield* w.press(w.room.visible().at(-1), "Approve");
      yield* until(w, undefined, "allow");
      expect(w.room.texts()).toEqual([
        "I will clean up.",
        'May I run Shell?\ncommand: "rm *.o"\n\nApproved by you.',
        "allow_once",
      ]);
      yield* until(w, "slow", "Working");
      yield* until(w, "/stop", "Stopped");
      yield* until(w, "hi", "session 1, 1 blocks, 1 cancelled, env undefined");
      yield* until(w, "/new", "new conversation");
      yield* until(w, "hi", "session 2, 1 blocks");
      // A new process has lost the session, so it is given the transcript too.
      yield* until(w, "crash", FAILED);
      yield* until(w, "hi", "session 1, 2 blocks");
      expect(w.everShown.join()).not.toContain("SECRET");
    },
  );

  withAgent("loads its session in a new process, if it can", { agent: acp("loads") }, function* (w) {
    yield* until(w, "hi", "session 1");
    yield* until(w, "crash", FAILED);
    yield* until(w, "again", "env");
    expect(w.room.texts()[2]).toMatch(/^session 1, 1 blocks/);
  });

  withAgent(
    "that cannot start fails the turn, and the log says why",
    { agent: { type: "acp", command: "no-such-program" } },
    function* (w) {
      yield* until(w, "hi", FAILED);
      expect(w.logged()).toContain("no-such-program was not found");
    },
  );
});
