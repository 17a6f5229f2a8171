import { it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import { agentFromFunction } from "../../src/layers/agents/promise.js";
import { makeQaRoom, makeTestGateway, qaChannel } from "../../src/testing/index.js";

export const STAFF = { staff: { account: "team", to: "desk" } };
export const FAILED = "Sorry, something went wrong and I could not answer.";
export const openai = (more = {}) => ({
  type: "openai",
  baseUrl: "http://127.0.0.1/v1",
  model: "m",
  apiKey: "sk-1",
  ...more,
});
export const httpAgent = { type: "http", url: "http://127.0.0.1/agent/", token: "sk-1" };

const asEvent = (event) => `data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`;

/** Server-sent events. A number among them is a pause in seconds, and an Error breaks the connection. */
export const sse = (...events) => ({
  headers: { "content-type": "text/event-stream" },
  stream: Stream.mapEffect(Stream.fromIterable(events, { chunkSize: 1 }).pipe(Stream.rechunk(1)), (event) => {
    if (typeof event === "number") return Effect.as(Effect.sleep(event * 1000), "");
    return event instanceof Error ? Effect.fail(event) : Effect.succeed(asEvent(event));
  }),
});

export const chunk = (delta, finish_reason = null) => ({
  model: "m-1",
  choices: [{ index: 0, delta: typeof delta === "string" ? { content: delta } : delta, finish_reason }],
});

/** A chat completion of these pieces, which are text, deltas or pauses. */
export const completion = (pieces, reason = "stop") =>
  sse(
    ...[pieces].flat().map((piece) => (typeof piece === "number" ? piece : chunk(piece))),
    chunk({}, reason),
    "[DONE]",
  );

export const toolCall = (name, input, more = {}) => ({
  tool_calls: [
    {
      index: 0,
      id: "call12345",
      function: { name, arguments: typeof input === "string" ? input : JSON.stringify(input) },
      ...more,
    },
  ],
});

/**
 * Declares a test on a gateway with customers on account `a` and staff in the chat `desk` of account `team`. The agent
 * is a config, which calls `world.serve`, or is left out and is then the function `world.agent`.
 */
export const withAgent = (name, { agent, team, channel = qaChannel, ...settings }, body) =>
  it(name, () =>
    Effect.gen(function* () {
      const [room, desk] = [makeQaRoom(), makeQaRoom()];
      const config = (main = agent ?? agentFromFunction((turn) => world.agent(turn))) => ({
        accounts: {
          a: { channel: qaChannel(room), dm: "open", groups: "open", allowFrom: ["owner"], ...settings },
          team: { channel: channel(desk), allowGroups: ["desk"], allowFrom: ["sam", "kim"], ...team },
        },
        agents: { main },
      });
      const http = (request) =>
        Effect.suspend(() => {
          const body = request.body instanceof Buffer ? JSON.parse(request.raw) : request.body;
          world.requests.push({ ...request, body, at: gateway.time.now() });
          const response = world.serve(body, world.requests.length);
          return Effect.isEffect(response) ? response : Effect.succeed(response);
        });
      const gateway = yield* makeTestGateway({ ...config(), platform: { http } });
      const post = (account, body) =>
        Effect.zipRight(gateway.webhook(account, { fromOperator: true, body }), gateway.advance(1000));
      const everShown = [];
      const { put } = room;
      room.put = (message) => {
        if (message.fromBot) everShown.push(message.text);
        return put(message);
      };
      const world = {
        gateway,
        room,
        desk,
        config,
        everShown,
        requests: [],
        serve: () => completion("ok"),
        agent: ({ text }) => `re: ${text}`,
        /** A customer writes, and a second passes. */
        say: (text, fields = {}) => post("a", { text, ...fields }),
        staff: (text, fields = {}) => post("team", { text, sender: "sam", conversation: "desk", ...fields }),
        /** Presses a button, as a customer or as staff. */
        press: (message, label, fields = {}) => {
          const { token } = message.buttons.find((button) => button.label === label);
          return (message.conversation === "desk" ? world.staff : world.say)("", {
            press: { token, messageId: message.id },
            ...fields,
          });
        },
        /** For what waits on a real process or socket, and so must not move the clock far. */
        eventually: (holds) =>
          Effect.gen(function* () {
            for (const end = Date.now() + 30_000; !holds(); yield* gateway.advance(5)) {
              if (Date.now() > end)
                throw new Error(`Still waiting for ${holds}\n${room.texts()}\n${gateway.logs.join("\n")}`);
              yield* Effect.promise(() => new Promise((resolve) => setTimeout(resolve, 15)));
            }
          }),
        records: Effect.map(gateway.inbox, (all) => all.filter(({ accountId }) => accountId === "a")),
        logged: () => gateway.logs.join("\n"),
      };
      yield* Effect.gen(() => body(world));
    }).pipe(Effect.scoped, Effect.runPromise),
  );
