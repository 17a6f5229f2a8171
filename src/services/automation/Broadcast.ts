// One message to many targets. Each gets an intent of its own, so none waits for another or fails with it.

import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { type IntentView, viewOf } from "../../domain/intent/IntentView.js";
import { InvalidMessage, KeyReused, SendRequest } from "../../domain/intent/SendRequest.js";
import { Content } from "../../domain/message/Content.js";
import { fingerprint } from "../account/RuntimeConfig.js";
import { attachmentHash, sizeOf } from "../outbound/Attachments.js";
import { decodeRequest } from "../outbound/DecodeRequest.js";
import { Outbox, type SendError } from "../outbound/Outbox.js";
import { idProblem } from "../outbound/Validate.js";
import type { StoreError } from "../ports/store/StoreError.js";
import { Values } from "../ports/store/Values.js";
import { valueTable } from "../ports/store/ValueTable.js";
import { inCallerNamespace } from "../runtime/Caller.js";

const { optional } = Schema;

const MAX_TARGETS = 1000;
/** Every target has its own copy of the text and the files. */
const MAX_TOTAL_MB = 250;
const ACCEPTED_AT_ONCE = 32;
const KEY_KEPT_MS = 14 * 24 * 60 * 60 * 1000;

const Target = Schema.Struct({ account: Schema.String, to: Schema.String, threadId: optional(Schema.String) });
type Target = typeof Target.Type;

export const BroadcastRequest = Schema.Struct({
  targets: Schema.Array(Target),
  ...Content.fields,
  ...SendRequest.pick("atomicity", "priority", "expiresInMs", "sendAt", "metadata", "idempotencyKey").fields,
  /** A label that each intent's relation carries. */
  reason: optional(Schema.String),
  /** Succeed only once every send has ended or is held. */
  wait: optional(Schema.Boolean),
});
export type BroadcastRequest = typeof BroadcastRequest.Type;

/** It has an `intent`, or else the `refusal` that says why nothing was stored for this target. */
export interface BroadcastResult extends Target {
  readonly intent?: IntentView;
  readonly refusal?: SendError;
}

type MessageFields = Omit<SendRequest, keyof Target>;

const nameOf = ({ account, to, threadId }: Target): string => JSON.stringify([account, to.trim(), threadId]);

const sizeProblem = (targets: number, { text = "", attachments = [] }: MessageFields): InvalidMessage | undefined => {
  if (targets === 0) return new InvalidMessage({ message: '"targets" is empty' });
  if (targets > MAX_TARGETS) {
    return new InvalidMessage({ message: `"targets" has more than ${MAX_TARGETS} entries`, tooLarge: true });
  }
  const each = attachments.reduce((sum, { content }) => sum + (content ? sizeOf(content) : 0), text.length);
  const message = `The copies for all targets come to more than ${MAX_TOTAL_MB} MB. Give attachments by url`;
  return each * targets > MAX_TOTAL_MB * 1024 * 1024 ? new InvalidMessage({ message, tooLarge: true }) : undefined;
};

const ContentHashes = valueTable("broadcast", Schema.String);

/** Refuses an idempotency key that was used for other content. Returns an effect that records it for this content. */
const checkKey = Effect.fnUntraced(function* (
  key: string,
  content: MessageFields,
): Effect.fn.Return<Effect.Effect<void, StoreError>, SendError, Values> {
  const values = yield* Values;
  const attachments = yield* Effect.forEach(content.attachments ?? [], attachmentHash);
  const hash = fingerprint(
    JSON.parse(JSON.stringify({ ...content, attachments, priority: undefined, expiresInMs: undefined })),
  );
  if (((yield* ContentHashes.get(values, key)) ?? hash) !== hash) {
    return yield* new KeyReused({ message: "This idempotency key was used for a broadcast with other content" });
  }
  const now = yield* Clock.currentTimeMillis;
  return Effect.suspend(() => ContentHashes.set(values, key, hash, now + KEY_KEPT_MS));
});

/**
 * Gives a result for each distinct target, in order. Repeated with its key, it sends only to targets that have no
 * intent yet. A refusal that every target shares, such as empty text or a store that is down, fails the call itself.
 */
export const broadcast = Effect.fnUntraced(function* (
  request: BroadcastRequest,
): Effect.fn.Return<ReadonlyArray<BroadcastResult>, SendError, Outbox | Values> {
  const outbox = yield* Outbox;
  const {
    targets: given,
    reason,
    wait,
    idempotencyKey: givenKey,
    ...fields
  } = yield* decodeRequest(BroadcastRequest, request);
  const content: MessageFields = { ...fields, relation: { kind: "broadcast", reason } };
  const problem =
    sizeProblem(given.length, content) ?? idProblem("idempotencyKey", givenKey) ?? idProblem("reason", reason);
  if (problem) return yield* problem;
  const key = givenKey && (yield* inCallerNamespace(givenKey));
  const rememberKey = key === undefined ? Effect.void : yield* checkKey(key, content);

  const submit = (target: Target): Effect.Effect<BroadcastResult> => {
    const idempotencyKey = key && `broadcast:${fingerprint([key, nameOf(target)])}`;
    const accepted = outbox.accept(
      { ...content, ...target, to: target.to.trim(), idempotencyKey },
      { internalKey: true },
    );
    return Effect.match(Effect.catchTag(accepted, "Conflict", Effect.die), {
      onSuccess: (intent) => ({ ...target, intent: viewOf(intent) }),
      onFailure: (refusal) => ({ ...target, refusal }),
    });
  };
  const targets = new Map(given.map((target) => [nameOf(target), target])).values();
  const results = yield* Effect.forEach(targets, submit, { concurrency: ACCEPTED_AT_ONCE });
  const first = results[0]?.refusal;
  if (first && results.every(({ refusal }) => refusal?.message === first.message)) return yield* first;
  // Each intent has its own idempotency key too, so losing this write cannot cause a duplicate.
  if (results.some(({ intent }) => intent)) yield* Effect.ignore(rememberKey);

  const settled = (result: BroadcastResult): Effect.Effect<BroadcastResult, SendError> =>
    result.intent
      ? Effect.map(outbox.settled(result.intent.id), (intent) => ({ ...result, intent: viewOf(intent) }))
      : Effect.succeed(result);
  return wait ? yield* Effect.forEach(results, settled) : results;
});
