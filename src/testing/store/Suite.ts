import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import type { Storage } from "../../services/ports/store/Storage.js";
import type { ConformanceCase } from "../conformance/Suite.js";
import { runScoped } from "../RunScoped.js";
import { assertSame, at, put, type Stores, storesIn } from "./Case.js";
import { gatewayCases } from "./GatewayCases.js";
import { inboxCases } from "./InboxCases.js";
import { intentCases } from "./IntentCases.js";
import { anEvent, anIntent, laneOf } from "./Records.js";
import { fenceCases, stateCases } from "./StateCases.js";
import { textCases } from "./TextCases.js";

type StorageLayer = Layer.Layer<Storage, unknown>;

export interface StoreSubject {
  /** Called once for each case. It returns a layer on an empty store. */
  readonly storage: () => StorageLayer | Promise<StorageLayer>;
  /** Set to false for a store that loses its data when its layer closes. */
  readonly persistent?: boolean;
  /** Set to false for a store that only one process can open. It may then ignore `Fence` changes. */
  readonly shared?: boolean;
}

const open = (layer: StorageLayer): Effect.Effect<Stores, unknown, Scope.Scope> =>
  Effect.map(Layer.build(Layer.fresh(layer)), storesIn);

const survivesReopening = Effect.fnUntraced(function* (layer: StorageLayer) {
  const [intent, record] = [anIntent(), anEvent()];
  const entry = { platformMessageId: "7", channel: "qa", accountId: "main", targetId: "a", intentId: "o", index: 0 };
  const turn = [{ role: "user", text: "hello", at: 1 }] as const;
  yield* Effect.scoped(
    Effect.flatMap(open(layer), ({ intents, inbox, receipts, sessions, accounts, blobs }) =>
      Effect.all([
        intents.insert(intent, undefined, [put("a"), receipts.record(entry)]),
        inbox.record([{ record }], [sessions.append("s", turn, 1, 1)]),
        accounts.takeOver("main"),
        blobs.put(`${intent.id}.0`, new Blob(["bytes"])),
      ]),
    ),
  );
  const { intents, inbox, receipts, sessions, values, accounts, blobs } = yield* open(layer);
  assertSame(yield* intents.waiting("main", laneOf("ada"), 9), [intent]);
  assertSame(yield* inbox.waiting("main", laneOf("ada"), 9), [record]);
  assertSame([yield* receipts.find(entry), yield* sessions.transcript("s")], [[entry], turn]);
  assertSame([yield* values.get(at("a"), Schema.String), yield* accounts.takeOver("main")], ["a", 2]);
  assertSame((yield* blobs.open(`${intent.id}.0`))?.size, 5);
});

/** The cases that check a storage layer against what the gateway relies on. They suit any test runner. */
export const storeSuite = ({
  storage,
  persistent = true,
  shared = true,
}: StoreSubject): ReadonlyArray<ConformanceCase> => {
  const onEmptyStore = (
    name: string,
    check: (layer: StorageLayer) => Effect.Effect<void, unknown, Scope.Scope>,
  ): ConformanceCase => ({ name, run: async () => runScoped(check(await storage())) });
  const groups = [intentCases, inboxCases, stateCases, shared ? fenceCases : {}, textCases, gatewayCases];
  return [
    ...groups
      .flatMap((cases) => Object.entries(cases))
      .map(([name, check]) => onEmptyStore(name, (layer) => Effect.flatMap(open(layer), Effect.fnUntraced(check)))),
    ...(persistent ? [onEmptyStore("keeps its data when it is closed and opened again", survivesReopening)] : []),
  ];
};
