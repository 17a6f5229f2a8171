import { hash } from "node:crypto";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import type * as Scope from "effect/Scope";
import { canUseAccount, isRoot } from "../../domain/access/Principal.js";
import { canonicalJson } from "../../domain/CanonicalJson.js";
import { storedCallerKey } from "../../domain/intent/IdempotencyKey.js";
import { type DurableSendIntent, isSettled } from "../../domain/intent/Intent.js";
import { InvalidMessage, KeyReused, NotFound, SendRequest } from "../../domain/intent/SendRequest.js";
import { Blobs } from "../ports/store/Blobs.js";
import type { Changes } from "../ports/store/Change.js";
import { IntentStore } from "../ports/store/IntentStore.js";
import type { Storage } from "../ports/store/Storage.js";
import type { Conflict, StoreError } from "../ports/store/StoreError.js";
import { Caller, inCallerNamespace } from "../runtime/Caller.js";
import { Events, type GatewayEvent } from "../runtime/Events.js";
import { attachmentHash } from "./Attachments.js";
import type { ComposeOptions } from "./Compose.js";
import { decodeRequest } from "./DecodeRequest.js";
import { blobIdsOf } from "./IntentWriter.js";
import { isLinked, makeAcceptLinked } from "./LinkedSends.js";
import type { SendQueue } from "./SendQueue.js";
import { makeUnstoredKeys } from "./UnstoredKeys.js";
import { requestProblem } from "./Validate.js";

type Intent = DurableSendIntent;

export type SendError = InvalidMessage | KeyReused | NotFound | StoreError;

export interface AcceptOptions
  extends Pick<ComposeOptions, "plan" | "degrade" | "identity" | "preview" | "strayDraft"> {
  /** The idempotency key is the gateway's own, and begins with one of the prefixes in `IdempotencyKey.ts`. */
  readonly internalKey?: boolean;
  /** Runs if the idempotency key is known. With this, the request then counts as a repeat whatever its content. */
  readonly onRepeat?: Effect.Effect<unknown, StoreError | Conflict>;
  /** Commits with the intent. If one of its guards fails, nothing is accepted. */
  readonly inSameCommit?: Changes;
  /** The intent that the request's `updateKey` stands for, if that intent was sent without the key. */
  readonly updates?: string;
  /** Runs once the intent is composed. If it fails, nothing is sent. */
  readonly beforeQueueing?: (intent: Intent) => Effect.Effect<void, StoreError>;
  /** Succeed only once the intent has ended or is held. */
  readonly wait?: boolean;
}

export interface OutboxService {
  /** Succeeds once the intent is stored. */
  readonly submit: (request: SendRequest) => Effect.Effect<Intent, SendError>;
  /** Succeeds once the intent has ended or is held. Interrupting the wait does not stop the send. */
  readonly send: (request: SendRequest) => Effect.Effect<Intent, SendError>;
  /** The general form of `submit` and `send`, for senders that store state of their own in the same commit. */
  readonly accept: (request: SendRequest, options: AcceptOptions) => Effect.Effect<Intent, SendError | Conflict>;
  readonly queueOf: (accountId: string) => Effect.Effect<SendQueue, NotFound | StoreError>;
  readonly get: (id: string) => Effect.Effect<Intent, NotFound | StoreError>;
  readonly settled: (id: string) => Effect.Effect<Intent, NotFound | StoreError>;
}

/** Covers the content and the destination. Durability, priority and expiry may differ between repeats of a request. */
const contentHashOf = (request: SendRequest): Effect.Effect<string, InvalidMessage> =>
  Effect.map(Effect.forEach(request.attachments ?? [], attachmentHash), (attachments) => {
    const content = { ...request, attachments, durability: undefined, priority: undefined, expiresInMs: undefined };
    return hash("sha256", canonicalJson(content), "base64url");
  });

const ifSettled = (intent: Intent): Intent | undefined => (isSettled(intent) ? intent : undefined);
const settledIn = (event: GatewayEvent): Intent | undefined =>
  event.type === "intent" ? ifSettled(event.intent) : undefined;

type StoredIntent = Effect.Effect<Intent | undefined, StoreError>;
type OutboxNeeds = Storage | Events | Scope.Scope;

export const makeOutbox = Effect.fnUntraced(function* (
  queueOf: OutboxService["queueOf"],
): Effect.fn.Return<OutboxService, never, OutboxNeeds> {
  const intents = yield* IntentStore;
  const blobs = yield* Blobs;
  const events = yield* Events;
  const acceptLinked = yield* makeAcceptLinked(queueOf);

  const unstoredKeys = yield* makeUnstoredKeys;
  const orFromStore = (unstored: Intent | undefined, read: StoredIntent): StoredIntent =>
    unstored ? Effect.succeed(unstored) : read;

  const get: OutboxService["get"] = (id) =>
    Effect.flatMap(
      Effect.zip(
        Effect.suspend(() => orFromStore(unstoredKeys.byId(id), intents.get(id))),
        Caller,
      ),
      ([intent, caller]) =>
        intent && canUseAccount(caller, intent.accountId)
          ? Effect.succeed(intent)
          : new NotFound({ message: `There is no intent "${String(id).slice(0, 100)}"` }),
    );

  const settled: OutboxService["settled"] = (id) => events.waitFor(id, settledIn, Effect.map(get(id), ifSettled));

  /** The intent that already has this idempotency key. */
  const firstUse = Effect.fnUntraced(function* (
    key: string,
    storedKey: string,
    contentHash: string | undefined,
  ): Effect.fn.Return<Intent | undefined, StoreError | KeyReused> {
    const first = yield* orFromStore(unstoredKeys.byKey(storedKey), intents.findByKey(storedKey));
    if (first && contentHash !== undefined && first.contentHash !== contentHash) {
      return yield* new KeyReused({
        message: `This idempotency key was used for other content, by intent ${first.id}`,
      });
    }
    if (first || storedKey === key || !isRoot(yield* Caller)) return first;
    // Store format 1 kept every caller's key unescaped. Only the same request tells such a row from the gateway's own.
    const unescaped = yield* intents.findByKey(key);
    return unescaped?.contentHash === contentHash ? unescaped : undefined;
  });

  const enqueue = (
    sendQueue: SendQueue,
    request: SendRequest,
    intent: Intent,
    inSameCommit: Changes,
  ): Effect.Effect<Intent, StoreError | Conflict> => {
    if (request.durability === "disabled") return sendQueue.enqueueUnstored(intent);
    const stored = sendQueue.enqueue(intent, inSameCommit);
    if (request.durability !== "best_effort" || intent.sendAt !== undefined) return stored;
    return Effect.catchTag(stored, "StoreError", () => unstoredKeys.claim(intent, sendQueue.enqueueUnstored(intent)));
  };

  const acceptValid = Effect.fnUntraced(function* (
    sendQueue: SendQueue,
    request: SendRequest,
    options: AcceptOptions,
  ): Effect.fn.Return<Intent, SendError | Conflict> {
    const { idempotencyKey: key, durability } = request;
    if (durability === "disabled" && (key !== undefined || request.sendAt !== undefined)) {
      return yield* new InvalidMessage({
        message: "An idempotency key or sendAt needs the store, and durability is disabled",
      });
    }
    const problem = key === undefined ? undefined : requestProblem(request);
    if (problem) return yield* problem;
    const contentHash = key === undefined || options.onRepeat ? undefined : yield* contentHashOf(request);
    const storedKey = key === undefined || options.internalKey ? key : storedCallerKey(yield* inCallerNamespace(key));
    const earlier = key && storedKey ? firstUse(key, storedKey, contentHash) : Effect.succeed(undefined);
    const resultOf = (stored: Intent): Effect.Effect<Intent, SendError> =>
      options.wait ? settled(stored.id) : Effect.succeed(stored);
    const repeat = (first: Intent): Effect.Effect<Intent, SendError | Conflict> =>
      Effect.zipRight(options.onRepeat ?? Effect.void, resultOf(first));
    const first = yield* earlier;
    if (first) return yield* repeat(first);

    // Two requests with the same idempotency key can both get this far. The store takes only one.
    const afterConflict = (conflict: Conflict): Effect.Effect<Intent, SendError | Conflict> =>
      Effect.flatMap(
        earlier,
        (winner): Effect.Effect<Intent, SendError | Conflict> => (winner ? repeat(winner) : conflict),
      );
    if (isLinked(request)) {
      return yield* Effect.matchEffect(acceptLinked(request, { storedKey, contentHash, ...options }), {
        onSuccess: resultOf,
        onFailure: (error) => (error._tag === "Conflict" ? afterConflict(error) : error),
      });
    }

    const intent = yield* sendQueue.compose(
      request,
      key === undefined ? options : { storedKey, contentHash, ...options },
    );
    if (options.beforeQueueing) yield* options.beforeQueueing(intent);
    const queued = enqueue(sendQueue, request, intent, options.inSameCommit ?? []);
    const result = options.wait ? events.waitFor(intent.id, settledIn, Effect.map(queued, ifSettled)) : queued;
    return yield* Effect.catchTag(result, "Conflict", (conflict) =>
      Effect.zipRight(Effect.ignore(Effect.forEach(blobIdsOf(intent), blobs.remove)), afterConflict(conflict)),
    );
  });

  // The request is copied here and not when the effect runs, so the caller may change its object once this returns.
  const accept: OutboxService["accept"] = (input, options) => {
    const decoded = decodeRequest(SendRequest, input);
    if (Either.isLeft(decoded)) return decoded.left;
    return Effect.flatMap(queueOf(decoded.right.account), (sendQueue) =>
      sendQueue.account.tracing.span(
        "accept",
        { account: sendQueue.account.id },
        acceptValid(sendQueue, decoded.right, options),
      ),
    );
  };

  const unguarded =
    (options: AcceptOptions): OutboxService["send"] =>
    (request) =>
      Effect.catchTag(accept(request, options), "Conflict", Effect.die);

  return { accept, queueOf, get, settled, submit: unguarded({}), send: unguarded({ wait: true }) };
});

/** The one send path: every sender's messages become intents here. */
export class Outbox extends Context.Tag("waybill/Outbox")<Outbox, OutboxService>() {}
