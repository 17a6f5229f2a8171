import { it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import * as Requests from "../../../src/domain/admin/Requests.js";
import { decodeStrictly, problemsInWords } from "../../../src/domain/Problems.js";
import { Admin, AgentError, InvalidRequest } from "../../../src/index.js";
import { makeQaRoom, makeTestGateway, qaChannel } from "../../../src/testing/index.js";

export const REFUSED = { kind: "permission", certainty: "not_sent", message: "The bot was blocked" };

/** Calls Admin with input as a person writes it, such as "7d". */
export const ask = (name, input = {}) =>
  Effect.gen(function* () {
    const schema = Object.entries(Requests).find(([key]) => key.toLowerCase() === name.toLowerCase())?.[1];
    const invalid = (problems) => new InvalidRequest({ message: problemsInWords(problems) });
    const decoded = schema ? yield* Effect.mapError(decodeStrictly(schema, input), invalid) : input;
    return yield* (yield* Admin)[name](decoded);
  });

/** Two accounts, `a` and `b`, on a platform with neither key nor lookup. The agent fails while `agent.broken`. */
const makeWorld = (keys) =>
  Effect.gen(function* () {
    const [room, other] = [makeQaRoom(), makeQaRoom()];
    const agent = {
      broken: false,
      run: (turn) =>
        agent.broken
          ? Stream.fail(new AgentError({ message: "out of credit" }))
          : Stream.succeed({ type: "final", text: `you said ${turn.text}` }),
    };
    const common = { dm: "open", recovery: "none", onUnknown: "hold", live: "off" };
    const config = (changed = {}) => ({
      accounts: {
        a: { channel: qaChannel(room), ...common, ...keys, ...changed },
        b: { channel: qaChannel(other), ...common },
      },
      agents: { main: agent },
    });
    const gateway = yield* makeTestGateway(config());
    yield* gateway.advance("1 second");
    const send = (text, fields = {}) => gateway.send({ account: "a", to: "you", text, ...fields });
    const faulty =
      (answer) =>
      (text, fields = {}) =>
        Effect.suspend(() => {
          (fields.account === "b" ? other : room).fail({ answer, matching: text });
          return send(text, fields);
        });
    return {
      gateway,
      room,
      other,
      agent,
      config,
      send,
      failed: faulty(REFUSED),
      held: faulty("reset"),
      submit: (text, fields = {}) => gateway.submit({ account: "a", to: "you", text, ...fields }),
      say: (text, fields = {}) =>
        gateway
          .webhook("a", { fromOperator: true, body: { text, ...fields } })
          .pipe(Effect.tap(() => gateway.advance("1 second"))),
      call: (name, input) => gateway.run(ask(name, input)),
      refusal: (name, input) => Effect.flip(gateway.run(ask(name, input))),
    };
  });

export const scene = (name, body, keys = {}) =>
  it(name, () =>
    Effect.flatMap(makeWorld(keys), (world) => Effect.gen(() => body(world))).pipe(Effect.scoped, Effect.runPromise),
  );
