// API keys. Only a hash of each is stored, and it is read for every request, so a revoked key stops at once on all nodes.
import { createHash, randomBytes, timingSafeEqual } from "node:crypto";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  ApiKey,
  type ApiKeyChanges,
  type ApiKeyList,
  type CreatedApiKey,
  DEFAULT_RATE_LIMIT,
  type NewApiKey,
} from "../../domain/access/ApiKey.js";
import { NotFound } from "../../domain/intent/SendRequest.js";
import type { StoreError } from "../ports/store/StoreError.js";
import { Values } from "../ports/store/Values.js";
import { valueTable } from "../ports/store/ValueTable.js";

const Keys = valueTable("apiKey", Schema.Struct({ key: ApiKey, hash: Schema.String }));
/** Apart from the key itself, so that noting a use can never bring a revoked key back. */
const LastUses = valueTable("apiKeyUse", Schema.Number);
/** A change that read a key before it was revoked conflicts with this. */
const Revocations = valueTable("apiKeyRevoked", Schema.Boolean);
const REVOCATION_KEPT_MS = 60 * 60_000;
const ALL = Number.MAX_SAFE_INTEGER;

const TOKEN = /^wb_([\da-f]{16})_[\w-]{43}$/;

type Result<A, E = never> = Effect.fn.Return<A, E | StoreError, Values>;

/** The secret is 256 random bits, so a fast hash is enough. */
const hashOf = (token: string): Buffer => createHash("sha256").update(token).digest();

const noSuchKey = (id: string): NotFound => new NotFound({ message: `There is no key "${id.slice(0, 100)}"` });

export const findKey = (id: string): Effect.Effect<ApiKey | undefined, StoreError, Values> =>
  Effect.flatMap(Values, (values) => Effect.map(Keys.get(values, id), (stored) => stored?.key));

export const findKeyByToken = Effect.fnUntraced(function* (token: string): Result<ApiKey | undefined> {
  const [, id] = TOKEN.exec(token) ?? [];
  const stored = id === undefined ? undefined : yield* Keys.get(yield* Values, `key_${id}`);
  return stored && timingSafeEqual(hashOf(token), Buffer.from(stored.hash, "hex")) ? stored.key : undefined;
});

export const noteKeyUse = (id: string, at: number): Effect.Effect<void, StoreError, Values> =>
  Effect.flatMap(Values, (values) => LastUses.set(values, id, at));

export const createKey = Effect.fnUntraced(function* (given: NewApiKey): Result<CreatedApiKey> {
  const id = randomBytes(8).toString("hex");
  const token = `wb_${id}_${randomBytes(32).toString("base64url")}`;
  const key: ApiKey = {
    id: `key_${id}`,
    ...given,
    agents: given.agents ?? ["main"],
    rateLimit: given.rateLimit ?? DEFAULT_RATE_LIMIT,
    createdAt: yield* Clock.currentTimeMillis,
  };
  yield* Keys.set(yield* Values, key.id, { key, hash: hashOf(token).toString("hex") });
  return { ...key, key: token };
});

export const listKeys: Effect.Effect<ApiKeyList, StoreError, Values> = Effect.gen(function* () {
  const values = yield* Values;
  const lastUses = new Map((yield* LastUses.list(values, ALL)).map(({ key, value }) => [key, value]));
  const items = (yield* Keys.list(values, ALL)).map(({ value: { key } }) => ({
    ...key,
    lastUsedAt: lastUses.get(key.id),
  }));
  return { items: items.sort((a, b) => a.createdAt - b.createdAt) };
});

export const changeKey = Effect.fnUntraced(function* ({ id, ...changes }: ApiKeyChanges): Result<ApiKey, NotFound> {
  const values = yield* Values;
  const stored = (yield* Keys.get(values, id)) ?? (yield* noSuchKey(id));
  const key = { ...stored.key, ...Object.fromEntries(Object.entries(changes).filter(([, to]) => to !== undefined)) };
  const now = yield* Clock.currentTimeMillis;
  const written = values.commit([Keys.put(id, { ...stored, key }), Revocations.claim(id, false, now, 0)]);
  yield* Effect.catchTag(written, "Conflict", () => noSuchKey(id));
  return { ...key, lastUsedAt: yield* LastUses.get(values, id) };
});

export const revokeKey = Effect.fnUntraced(function* (id: string): Result<ApiKey, NotFound> {
  const values = yield* Values;
  const key = (yield* findKey(id)) ?? (yield* noSuchKey(id));
  const until = (yield* Clock.currentTimeMillis) + REVOCATION_KEPT_MS;
  const written = values.commit([Keys.remove(id), LastUses.remove(id), Revocations.put(id, true, until)]);
  yield* Effect.catchTag(written, "Conflict", Effect.die);
  return key;
});
