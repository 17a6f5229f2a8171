import * as Either from "effect/Either";
import * as fc from "effect/FastCheck";
import * as Schema from "effect/Schema";
import { describe, expect, it } from "vitest";
import { DurableSendIntent, IntentStatus, outcomeOf, receiptOf } from "../../src/domain/intent/Intent.js";
import { transition } from "../../src/domain/intent/IntentMachine.js";

const failure = { kind: "transient", certainty: "maybe_sent", message: "why" };
const unit = (index) => ({ index, kind: "text", required: true, payload: { text: `part ${index}` } });
const target = { kind: "direct", id: "you" };

const fresh = (count = 1) => ({
  ...{ id: "out", channel: "qa", accountId: "a", identity: "me", conversation: "c", status: "pending" },
  ...{ attempt: 0, cursor: 0, parts: [], expiresAt: 99, createdAt: 0, updatedAt: 0, version: 0, trail: [] },
  message: {
    id: "out",
    channel: "qa",
    accountId: "a",
    direction: "outbound",
    target,
    body: { text: "" },
    timestamp: 0,
  },
  batch: {
    units: Array.from({ length: count }, (_, index) => unit(index)),
    atomicity: "all_or_retry_remaining",
    idempotencyKey: "out",
  },
});

const FIELDS = {
  claimed: { deadline: 50 },
  delivered: { receipt: { platformMessageId: "m" }, hooks: false },
  skipped: { failure, hooks: false },
  deferred: { failure, until: 9, spent: true },
  doubted: { failure, until: 9, spent: true },
  refused: { failure },
  postponed: { reason: "why", until: 9, asked: true },
  absent: {},
  replanned: { reason: "why", units: [unit(0)] },
  held: { failure },
  failed: { failure },
  cancelled: { reason: "why" },
  committed: {},
  refuted: { index: 0, failure },
  released: {},
  retried: { expiresAt: 999, identity: "me" },
};
const event = (type, more?) => ({ type, ...FIELDS[type], ...more });
const after = (start, ...events) =>
  events.reduce(
    (intent, next, step) =>
      Either.getOrThrow(transition(intent, typeof next === "string" ? event(next) : next, step + 1)),
    start,
  );

const UNKNOWN = "unknown_after_send";
const WAY_TO = {
  pending: [],
  sending: ["claimed"],
  committing: ["claimed", event("delivered", { hooks: true })],
  [UNKNOWN]: ["claimed", "doubted"],
  sent: ["claimed", "delivered"],
  failed: ["claimed", "failed"],
  cancelled: ["cancelled"],
};

/** Whatever is not listed is illegal. */
const LEADS_TO = {
  pending: {
    ...{ claimed: "sending", delivered: "sent", skipped: "sent", held: "pending", failed: "failed" },
    ...{ cancelled: "cancelled", refuted: "pending", released: "pending" },
  },
  sending: {
    ...{ delivered: "sent", skipped: "sent", deferred: "pending", doubted: UNKNOWN, refused: UNKNOWN },
    ...{ replanned: "pending", failed: "failed", refuted: "sending" },
  },
  committing: { committed: "sent", refuted: "committing" },
  [UNKNOWN]: {
    ...{ claimed: "sending", delivered: "sent", skipped: "sent", postponed: UNKNOWN, absent: "pending" },
    ...{ held: UNKNOWN, cancelled: "cancelled", refuted: UNKNOWN },
  },
  sent: { refuted: "failed" },
  failed: { retried: "pending" },
  cancelled: { retried: "pending" },
};

describe("the intent state machine", () => {
  it.each(IntentStatus.literals)("every event, from %s", (status) => {
    const from = after(fresh(), ...WAY_TO[status]);
    const legal = Object.keys(FIELDS).flatMap((type) =>
      Either.match(transition(from, event(type), 10), { onLeft: () => [], onRight: (to) => [[type, to.status]] }),
    );
    expect(from.status).toBe(status);
    expect(Object.fromEntries(legal)).toEqual(LEADS_TO[status]);
  });

  it.each([
    ["a held intent is not claimed", ["claimed", "doubted", "held"], "claimed", "it is held"],
    ["a part in doubt never counts as failed", ["claimed", "doubted", "claimed"], "failed", "may have been sent"],
    ["work in hand is not retried", [], "retried", "still being worked on"],
  ])("%s", (_, path, type, reason) => {
    expect(Either.flip(transition(after(fresh(), ...path), event(type), 9)).right.message).toContain(reason);
  });

  it.each([
    ["a wait that is not our fault is refunded", ["claimed", event("deferred", { spent: false })], { attempt: 0 }],
    ["doubt outlasts a later refusal", ["claimed", "doubted", "claimed", "deferred"], { status: UNKNOWN }],
    [
      "doubt dates from the first attempt",
      ["claimed", "doubted", "claimed", "doubted"],
      { doubt: { since: 1, attempts: 2 } },
    ],
    ["each part has its own attempts", ["claimed", "deferred", "claimed", "delivered"], { attempt: 0, cursor: 1 }],
    [
      "a blind repeat is flagged",
      ["claimed", "doubted", event("claimed", { blind: true })],
      { possibleDuplicate: true },
    ],
    ["so is an operator's", ["claimed", "doubted", "held", "retried"], { possibleDuplicate: true, held: undefined }],
    ["a cancelled doubt stays one", ["claimed", "doubted", "cancelled"], { failure: { certainty: "maybe_sent" } }],
    ["a refuted part fails the whole", ["delivered", "refuted", "delivered"], { status: "failed" }],
    ["a retry sends only that part", ["delivered", "delivered", "refuted", "retried", "delivered"], { status: "sent" }],
  ])("%s", (_, path, expected) => expect(after(fresh(2), ...path)).toMatchObject(expected));

  it.each([
    ["sent", fresh(2), ["delivered", "delivered"], 2],
    ["partial_failed", fresh(2), ["delivered", "failed"], 1],
    ["partial_failed", fresh(2), ["skipped", "delivered"], 1],
    ["failed", fresh(2), ["failed"], undefined],
    ["suppressed", fresh(0), ["cancelled"], undefined],
    [undefined, fresh(2), ["delivered", "held"], 1],
  ])("reports the outcome %s, with the ids that there are", (outcome, start, path, ids) => {
    const intent = after(start, ...path);
    expect([outcomeOf(intent), receiptOf(intent)?.platformMessageIds.length]).toEqual([outcome, ids]);
  });

  it("any run of events leaves an intent that survives storage, with one receipt a part and a bounded trail", () => {
    const types = fc.array(fc.constantFrom(...Object.keys(FIELDS).filter((type) => type !== "replanned")), {
      size: "large",
    });
    const property = fc.property(types, (run) => {
      const intent = run.reduce((at, type) => Either.getOrElse(transition(at, event(type), 1), () => at), fresh(3));
      expect(Schema.decodeUnknownSync(DurableSendIntent)(JSON.parse(JSON.stringify(intent)))).toEqual(intent);
      expect(new Set(intent.parts.map(({ index }) => index)).size).toBe(intent.parts.length);
      expect(intent.deadline !== undefined).toBe(intent.status === "sending");
      expect(intent.trail.length).toBeLessThanOrEqual(52);
    });
    fc.assert(property, { seed: 1, numRuns: 60 });
  });
});
