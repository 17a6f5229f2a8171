import { describe, expect, it } from "vitest";
import { parseCommand } from "../../src/domain/inbox/InboxRecord.js";
import { wayOutOfDoubt } from "../../src/domain/intent/DoubtPolicy.js";
import { remedyFor } from "../../src/domain/intent/FailurePolicy.js";
import { DeliveryFailureKind } from "../../src/domain/message/Failure.js";
import { GatewayFailureCode, gatewayFailureOrigin, shouldDropOpenClawEcho } from "../../src/domain/message/Origin.js";

const unit = { index: 0, kind: "text", required: true, payload: { text: "hi" } };
const doing = (action) => ({ unit: { ...unit, action } });
const FINAL_EDIT = doing({ type: "edit", role: "draft" });
const QUOTING = { unit: { ...unit, payload: { text: "hi", replyToId: "1" } } };

describe("the failure table", () => {
  const facts = { unit, attempt: 1, accountHealthy: true };

  it.each([
    ["rate_limit", {}, { attempt: 99 }, "wait_as_told"],
    ["transient", {}, { attempt: 7 }, "retry"],
    ["transient", {}, { attempt: 8 }, "fail"],
    ["transient", {}, { attempt: 8, accountHealthy: false }, "wait_for_account"],
    ["auth", {}, { canRefreshCredentials: true }, "refresh_credentials"],
    ["auth", {}, {}, "park_account"],
    ["invalid_payload", {}, {}, "plain_text"],
    ["invalid_payload", {}, { triedPlainText: true }, "fail"],
    ["invalid_payload", {}, { inDoubt: true }, "keep_doubt"],
    ["invalid_payload", {}, FINAL_EDIT, "send_fresh"],
    ["not_found", { missing: "message" }, { ...FINAL_EDIT, inDoubt: true }, "send_fresh"],
    ["not_found", { missing: "message" }, doing({ type: "edit", role: "message" }), "fail"],
    ["not_found", { missing: "message" }, doing({ type: "delete" }), "already_done"],
    ["not_found", { missing: "quote" }, QUOTING, "drop_quote"],
    ["not_found", { missing: "quote" }, { ...QUOTING, inDoubt: true }, "keep_doubt"],
    ["not_found", { missing: "quote" }, {}, "fail"],
    ["not_found", { movedTo: "2" }, {}, "follow_move"],
    ["not_found", { missing: "thread" }, QUOTING, "fail"],
    ["conflict", {}, { canAsk: true }, "doubt"],
    ["conflict", {}, {}, "fail"],
    ["permission", {}, {}, "fail"],
    ["permission", {}, { optional: true }, "skip"],
    ["permission", {}, { inDoubt: true }, "keep_doubt"],
    ["cancelled", {}, {}, "fail"],
    ["unknown", {}, {}, "fail"],
  ])("row %#: %s %j", (kind, details, given, remedy) => {
    expect(remedyFor({ kind, certainty: "not_sent", message: "", ...details }, { ...facts, ...given })).toBe(remedy);
  });

  it.each(DeliveryFailureKind.literals)("%s that may have been sent is doubt", (kind) => {
    expect(remedyFor({ kind, certainty: "maybe_sent", message: "" }, facts)).toBe("doubt");
  });
});

describe("the ways out of doubt", () => {
  const KEY = { keyWindowMs: 100 };

  it.each([
    ["a key inside its window", { recovery: KEY, now: 90 }, {}, "repeat"],
    ["a key whose window a request could outlast", { recovery: KEY, now: 91 }, {}, "resend"],
    ["a spent key, with a lookup", { recovery: { ...KEY, lookup: "exact" }, now: 91 }, {}, "lookup"],
    ["an edit", { ...FINAL_EDIT, now: 1e9 }, {}, "repeat"],
    [
      "an update that may be in flight",
      { unit: { action: { type: "edit", role: "update" } }, now: 9 },
      {},
      "await_deadline",
    ],
    ["a lookup that never tells", { recovery: { lookup: "exact" } }, { lookups: 10 }, "hold"],
    ["evidence of presence, first", { recovery: { lookup: "presence" } }, {}, "lookup"],
    ["and only once", { recovery: { lookup: "presence" } }, { lookups: 1 }, "resend"],
    ["a report that may yet come", { recovery: { evidence: true }, now: 9 }, {}, "await_evidence"],
    ["a report that is overdue", { recovery: { evidence: true } }, {}, "resend"],
    ["a third resend", {}, { attempts: 3 }, "resend"],
    ["a fourth", {}, { attempts: 4 }, "hold"],
    ["onUnknown: hold", { onUnknown: "hold" }, {}, "hold"],
    ["a later refusal", { recovery: KEY }, { refused: true }, "hold"],
    ["expiry", { recovery: KEY, expired: true }, {}, "hold"],
  ])("%s", (_, facts, doubt, way) => {
    const usual = { now: 10, unit, attempt: 1, recovery: {}, timeoutMs: 10, onUnknown: "resend", expired: false };
    const first = { since: 0, deadline: 10, attempts: 1, lookups: 0 };
    expect(wayOutOfDoubt({ ...usual, ...facts, doubt: { ...first, ...doubt } }).type).toBe(way);
  });
});

describe("origins", () => {
  it.each(GatewayFailureCode.literals)("%s is dropped only from a bot in a room", (code) => {
    const origin = gatewayFailureOrigin(code);
    const tag = { source: "openclaw", schemaVersion: 1, kind: "gateway_failure", echoPolicy: "drop_bot_room_echo" };
    expect(origin).toEqual({ ...tag, code });
    const echo = { origin, isBotAuthor: true, isRoomish: true };
    const changes = [
      {},
      { isBotAuthor: false },
      { isRoomish: false },
      { origin: undefined },
      { origin: { source: "user" } },
    ];
    expect(changes.map((change) => shouldDropOpenClawEcho({ ...echo, ...change }))).toEqual([
      true,
      false,
      false,
      false,
      false,
    ]);
  });
});

it.each([
  ["/new", { name: "new" }],
  [" !STOP ", { name: "stop" }],
  ["/approve AB12", { name: "approve", argument: "ab12" }],
  ["/new york", undefined],
  ["/stopwatch", undefined],
  ["please /stop", undefined],
])("%j is the command %j", (text, command) => expect(parseCommand(text)).toEqual(command));
