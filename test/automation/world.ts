import { it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import { makeQaRoom, makeTestGateway, qaChannel } from "../../src/testing/index.js";

/**
 * Declares a test on a gateway whose account `a` is a local chat. Its agents note each turn, and answer with
 * `world.answer(turn)`: text, events, or an Effect of either.
 */
export const withChat = (name, { routes = [], ...settings }, body) =>
  it(name, () =>
    Effect.gen(function* () {
      const room = makeQaRoom();
      const turns = [];
      const agent = (agentName) => ({
        run: (turn) =>
          Effect.gen(function* () {
            turns.push({ ...turn, agent: agentName, transcript: (yield* turn.transcript).map(({ text }) => text) });
            const answer = world.answer(turn);
            const said = Effect.isEffect(answer) ? yield* answer : answer;
            return Stream.fromIterable(typeof said === "string" ? [{ type: "final", text: said }] : said);
          }).pipe(Stream.unwrap),
      });
      const config = (keys = {}) => ({
        accounts: { a: { channel: qaChannel(room), dm: "open", groups: "open", ...settings, ...keys } },
        agents: { main: agent("main"), other: agent("other") },
        routes,
      });
      const gateway = yield* makeTestGateway(config());
      const world = {
        gateway,
        room,
        turns,
        config,
        answer: (turn) => `re: ${turn.text}`,
        /** Someone writes in the chat, and a second passes. */
        say: (text, fields = {}) =>
          Effect.zipRight(
            gateway.webhook("a", { fromOperator: true, body: { text, ...fields } }),
            gateway.advance(1000),
          ),
        relations: Effect.map(gateway.intents, (intents) => intents.map(({ message }) => message.relation)),
        reasons: Effect.map(gateway.inbox, (records) => records.map(({ reason }) => reason)),
      };
      yield* Effect.gen(() => body(world));
    }).pipe(Effect.scoped, Effect.runPromise),
  );
