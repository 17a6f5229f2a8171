// The crypto package's state machine, connected to the store and the homeserver.

import type * as Sdk from "@matrix-org/matrix-sdk-crypto-wasm";
import * as Effect from "effect/Effect";
import { constVoid } from "effect/Function";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import { type AdapterError, type DeliveryError, type KeyValues, makeMutex, notSent, path } from "../../../sdk/index.js";
import type { MatrixApi } from "../api.js";
import { discard, mirror, restore } from "./database.js";
import { openVault } from "./vault.js";

export type CryptoSdk = typeof Sdk;

export interface Machine {
  readonly use: <A>(step: (olm: Sdk.OlmMachine) => Promise<A>) => Effect.Effect<A, DeliveryError>;
  /** Succeeds once all that the machine has done so far is on disk. */
  readonly save: Effect.Effect<void, DeliveryError>;
  /** Sends one of the machine's outgoing requests, and hands it the response. */
  readonly deliver: (request: Sdk.OutgoingRequest) => Effect.Effect<void, DeliveryError>;
  /** Delivers all that the machine wants sent: new keys, and questions about devices. */
  readonly flush: Effect.Effect<void, DeliveryError>;
}

/** It would write to the console, past the gateway's log and its scrubbing. */
const SILENT = { debug: constVoid, info: constVoid, warn: constVoid, error: constVoid };

/** The package's own message is left out, since it can quote what it was given. */
export const attempt = <A>(what: string, run: () => Promise<A>): Effect.Effect<A, DeliveryError> =>
  Effect.tryPromise({ try: run, catch: () => notSent("transient", `The Matrix crypto package could not ${what}`) });

const endpointOf = (sdk: CryptoSdk, request: Sdk.OutgoingRequest): { method: "PUT" | "POST"; path: string } => {
  if (request instanceof sdk.KeysUploadRequest) return { method: "POST", path: "/keys/upload" };
  if (request instanceof sdk.KeysQueryRequest) return { method: "POST", path: "/keys/query" };
  if (request instanceof sdk.KeysClaimRequest) return { method: "POST", path: "/keys/claim" };
  if (request instanceof sdk.ToDeviceRequest) {
    return { method: "PUT", path: path`/sendToDevice/${request.event_type}/${request.txn_id}` };
  }
  // The other kinds belong to verification and key backup, neither of which is ever started.
  return { method: "POST", path: "/keys/signatures/upload" };
};

let opened = 0;

export const openMachine = Effect.fnUntraced(function* (
  sdk: CryptoSdk,
  api: MatrixApi,
  state: KeyValues,
  userId: string,
  deviceId: string,
): Effect.fn.Return<Machine, AdapterError, Scope.Scope> {
  const prefix = `waybill-${++opened}`;
  const database = `${prefix}::matrix-sdk-crypto`;
  const { stored, write } = yield* openVault(state, deviceId);
  yield* Effect.addFinalizer(() => Effect.sync(() => discard(database)));
  const { olm, copy } = yield* Effect.acquireRelease(
    attempt("load its keys", async () => {
      if (stored) await restore(database, stored);
      const [user, device] = [new sdk.UserId(userId), new sdk.DeviceId(deviceId)];
      const olm = await sdk.OlmMachine.initialize(user, device, prefix, undefined, SILENT);
      return { olm, copy: await mirror(database) };
    }),
    ({ olm, copy }) =>
      Effect.sync(() => {
        copy.close();
        olm.close();
      }),
  );

  // Set once memory and disk may differ. The machine then refuses all work, and the next run of the source loads a new
  // one.
  let ended: DeliveryError | undefined;
  const oneSave = makeMutex();
  const oneFlush = makeMutex();
  const end = (error: DeliveryError): DeliveryError => {
    ended = error;
    return error;
  };
  yield* Effect.addFinalizer(() => oneSave(Effect.sync(() => end(notSent("transient", "Not connected")))));

  const use: Machine["use"] = (step) => Effect.suspend(() => ended ?? attempt("handle its keys", () => step(olm)));

  const save = use(copy.changes).pipe(
    Effect.flatMap(write),
    Effect.mapError(({ message }) => ended ?? end(notSent("transient", `Keys could not be stored: ${message}`))),
    Effect.uninterruptible,
    oneSave,
  );

  const deliver: Machine["deliver"] = Effect.fnUntraced(function* (request) {
    // Save first: a published key must survive a crash, and a ratchet must never move backwards.
    yield* save;
    const body = { json: JSON.parse(request.body) };
    const answer = yield* api.call({ ...endpointOf(sdk, request), body }, Schema.Object);
    const { id, type } = request;
    if (id !== undefined) yield* use((olm) => olm.markRequestAsSent(id, type, JSON.stringify(answer)));
  });

  const flush = use((olm) => olm.outgoingRequests()).pipe(
    Effect.flatMap(Effect.forEach(deliver)),
    Effect.zipRight(save),
    oneFlush,
  );
  return { use, save, deliver, flush };
});
