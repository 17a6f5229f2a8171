import { DurableSendIntent } from "./Intent.js";

const BLANK = Object.fromEntries(Object.keys(DurableSendIntent.fields).map((name) => [name, undefined]));

/**
 * Names every field, so that all intents have one shape, which V8 copies fastest. It starts from `BLANK` because after a
 * burst V8 would allocate a plain literal in its old generation, where it keeps the message alive long after its send.
 */
export const copyIntent = (intent: DurableSendIntent): DurableSendIntent =>
  ({
    ...BLANK,
    id: intent.id,
    idempotencyKey: intent.idempotencyKey,
    contentHash: intent.contentHash,
    channel: intent.channel,
    accountId: intent.accountId,
    identity: intent.identity,
    conversation: intent.conversation,
    eventId: intent.eventId,
    message: intent.message,
    batch: intent.batch,
    priority: intent.priority,
    status: intent.status,
    attempt: intent.attempt,
    deadline: intent.deadline,
    nextAttemptAt: intent.nextAttemptAt,
    cursor: intent.cursor,
    parts: intent.parts,
    failure: intent.failure,
    doubt: intent.doubt,
    held: intent.held,
    possibleDuplicate: intent.possibleDuplicate,
    incomplete: intent.incomplete,
    refuted: intent.refuted,
    plainFallback: intent.plainFallback,
    sendAt: intent.sendAt,
    expiresAt: intent.expiresAt,
    createdAt: intent.createdAt,
    updatedAt: intent.updatedAt,
    version: intent.version,
    trail: intent.trail,
    trace: intent.trace,
    metadata: intent.metadata,
    follows: intent.follows,
    chain: intent.chain,
    step: intent.step,
  }) satisfies Record<keyof DurableSendIntent, unknown>;
