// A callback receiver that fails in every way, and the rules for what it must have heard in the end.
import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import type * as Scope from "effect/Scope";
import { type DurableSendIntent, isSettled } from "../src/domain/intent/Intent.js";
import { type IntentView, viewOf } from "../src/domain/intent/IntentView.js";
import { registerReceiver } from "../src/services/automation/callbacks/CallbackStore.js";
import { superviseCallbacks } from "../src/services/automation/callbacks/SendCallbacks.js";
import type { EventLog } from "../src/services/ports/store/EventLog.js";
import type { Values } from "../src/services/ports/store/Values.js";
import type { Http } from "../src/services/ports/transport/Http.js";
import type { Events } from "../src/services/runtime/Events.js";
import type { FakeHttp } from "../src/testing/transport/index.js";
import { isErasedChat } from "./Erasures.js";
import { type World, wordsIn } from "./World.js";

const SETTINGS = { url: "https://receiver.example/", secret: Redacted.make("whsec_c2ltdWxhdGVk"), events: ["message"] };

export interface Callbacks {
  readonly http: FakeHttp;
  /** Runs the callbacks at each start of the gateway. */
  readonly start: Effect.Effect<void, never, Values | EventLog | Events | Http | Scope.Scope>;
  /** The outcomes that the receiver has refused, and has not been offered again yet. */
  readonly awaited: () => ReadonlyArray<string>;
  readonly judge: (intents: ReadonlyArray<DurableSendIntent>) => void;
}

export const makeCallbacks = (world: World): Callbacks => {
  const { random, note, violate } = world;
  const bodies = new Map<string, string>();
  const idsByOutcome = new Map<string, string>();
  const taken = new Set<string>();
  const outcomeKey = ({ id, held, outcome }: IntentView): string => `${id} is ${held ? "held" : outcome}`;

  const http: FakeHttp = ({ headers, raw, body }) => {
    const [id, text] = [headers["webhook-id"] ?? "", raw.toString()];
    const { data } = body as { readonly data: IntentView };
    const outcome = outcomeKey(data);
    if ((bodies.get(id) ?? text) !== text) violate("callback id reused", id);
    if ((idsByOutcome.get(outcome) ?? id) !== id) violate("callback id changed", outcome);
    if (data.stepOf !== undefined) violate("callback for a step", data.id);
    if (wordsIn(JSON.stringify({ ...data, idempotencyKey: undefined })).length > 0) violate("leak", `callback ${id}`);
    bodies.set(id, text);
    idsByOutcome.set(outcome, id);

    const fate =
      world.injectingFaults && random.happens(0.3) ? random.oneOf(["500", "reset", "refuse", "silent"]) : "taken";
    note(`callback that ${outcome}: ${fate}`);
    // An erasure deletes the callbacks that wait for a retry.
    if (fate === "taken" || isErasedChat(data.to)) taken.add(outcome);
    if (fate === "silent") return Effect.as(Effect.sleep("1 minute"), "reset");
    return Effect.succeed(fate === "reset" || fate === "refuse" ? fate : { status: fate === "taken" ? 200 : 500 });
  };

  const unheard = (intents: ReadonlyArray<DurableSendIntent>): ReadonlyArray<string> =>
    intents
      .flatMap((intent) => (isSettled(intent) && !intent.step ? outcomeKey(viewOf(intent)) : []))
      .filter((it) => !taken.has(it));

  const start = Effect.zipRight(
    Effect.ignore(Effect.sandbox(registerReceiver("receiver"))),
    superviseCallbacks("receiver", SETTINGS),
  );
  return {
    http,
    awaited: () => [...idsByOutcome.keys()].filter((outcome) => !taken.has(outcome)),
    start,
    judge: (intents) => {
      for (const outcome of unheard(intents)) violate("callback lost", outcome);
    },
  };
};
