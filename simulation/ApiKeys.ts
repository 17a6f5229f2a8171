// An operator makes, narrows and revokes API keys while their holders use them. The audit log must show each change.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import type { ApiKey, ApiKeyList, CreatedApiKey } from "../src/domain/access/ApiKey.js";
import type { AuditEntry } from "../src/domain/admin/AuditEntry.js";
import { EventLog } from "../src/services/ports/store/EventLog.js";
import { auditInterrupted } from "../src/services/runtime/Audit.js";
import type { ApiPart, ApiWorld } from "./ApiPhase.js";
import { WEB_ACCOUNT } from "./WebChat.js";

const DAY_MS = 24 * 3_600_000;

/** The whole audit log, once it has been told of the changes that were cut short. */
const readAuditLog = Effect.gen(function* () {
  yield* auditInterrupted((yield* Clock.currentTimeMillis) + DAY_MS);
  const log = yield* EventLog;
  const entries: Array<AuditEntry> = [];
  for (let cursor = yield* log.oldest; ; ) {
    const page = yield* log.read(cursor);
    if (page.cursor === cursor) return entries;
    for (const event of page.events) if (event.type === "audit") entries.push(event.data);
    cursor = page.cursor;
  }
});

export const makeApiKeys = ({ world, gateway, request, failedCommits }: ApiWorld): ApiPart => {
  const { random, violate } = world;
  const keys: Array<{ readonly name: string; readonly token: string; readonly isRevoked: boolean }> = [];
  const acknowledged: Array<{ readonly operation: string; readonly name: string; readonly id: string }> = [];

  /** A change is made even if its audit entry cannot be stored, so none is owed after a failed commit. */
  const change = Effect.fnUntraced(function* <Key extends ApiKey>(operation: string, line: string, body?: object) {
    const before = failedCommits();
    const { status, body: key } = yield* request<Key>(line, { body });
    if (status === 200 && failedCommits() === before) acknowledged.push({ operation, name: key.name, id: key.id });
    // An earlier request, whose answer was lost, may have revoked it.
    if (status !== 200 && (status !== 404 || operation !== "revokeKey")) violate("key lost", `${operation}: ${status}`);
    return key;
  });

  const expectStatus = (rule: string, expected: number, ...[line, options]: Parameters<typeof request>) =>
    Effect.map(request(line, options), ({ status }) => {
      if (status !== expected) violate(rule, `${line} got ${status}, and not ${expected}`);
    });

  const lifeOfKey = Effect.fnUntraced(function* (name: string, isRevoked: boolean) {
    const given = { name, accounts: [WEB_ACCOUNT], scopes: ["send", "read"] };
    const { id, key: token } = yield* change<CreatedApiKey>("createKey", "POST /v1/keys", given);
    const send = { account: WEB_ACCOUNT, to: name, text: "Hello", idempotencyKey: name };
    yield* expectStatus("key lost", 202, "POST /v1/messages", { token, body: send });
    yield* expectStatus("key went beyond its scope", 403, "GET /v1/keys", { token });
    yield* isRevoked
      ? change("revokeKey", `DELETE /v1/keys/${id}`)
      : change("changeKey", `PATCH /v1/keys/${id}`, { scopes: ["read"] });
    yield* Effect.sleep(random.between(0, 2000));
    const rule = isRevoked ? "revoked key works" : "key went beyond its scope";
    yield* expectStatus(rule, isRevoked ? 401 : 403, "POST /v1/messages", { token, body: send });
    keys.push({ name, token, isRevoked });
  });

  return {
    run: Effect.all([lifeOfKey("kept", false), lifeOfKey("revoked", true)], { concurrency: 2, discard: true }),
    judge: Effect.gen(function* () {
      for (const { token, isRevoked } of keys)
        yield* expectStatus(isRevoked ? "revoked key works" : "key lost", isRevoked ? 401 : 200, "GET /v1/me", {
          token,
        });
      const entries = yield* Effect.orDie(gateway.call(readAuditLog));
      for (const { operation, name, id } of acknowledged)
        if (!entries.some((entry) => entry.operation === operation && entry.target === id && !entry.interrupted))
          violate("audit entry lost", `${operation} of the key "${name}"`);
      // A request that a crash cut short can leave a key that nobody was told of.
      const made = (yield* request<ApiKeyList>("GET /v1/keys")).body.items.length + 1;
      const audited = entries.filter(({ operation }) => operation === "createKey").length;
      if (failedCommits() === 0 && audited < made) violate("audit entry lost", `${audited} for ${made} keys`);
    }),
  };
};
