// Who a request comes from: a visitor, and a network address.
import { createHash } from "node:crypto";
import type { IncomingMessage } from "node:http";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import ipaddr from "ipaddr.js";
import proxyAddress from "proxy-addr";
import type { MessageActor, WebhookRequest } from "../../sdk/index.js";
import type { WebConfig } from "./config.js";
import { ChatRefusal } from "./refusal.js";

export interface Visitor {
  readonly sender: MessageActor;
  /** When a signed token expires, in epoch milliseconds. */
  readonly validUntil?: number;
}

const ANONYMOUS_PREFIX = "anon-";
/** At least 128 random bits in hex or base64url. It has no dots, which tells it from a signed token. */
const ANONYMOUS_SECRET = /^[\w-]{32,128}$/;

const Claims = Schema.Struct({
  sub: Schema.Union(Schema.NonEmptyString.pipe(Schema.maxLength(200)), Schema.Int),
  name: Schema.optional(Schema.NullOr(Schema.String)),
  exp: Schema.Number,
});

const unauthorized = (message: string): ChatRefusal => new ChatRefusal({ error: "unauthorized", message });

/** The id appears in lists and traces, so it is a hash from which the visitor's secret cannot be had. */
const anonymousVisitor = (secret: string): Visitor => ({
  sender: { id: ANONYMOUS_PREFIX + createHash("sha256").update(secret).digest("hex").slice(0, 32) },
});

const signedVisitor = Effect.fnUntraced(function* (
  token: string,
  secret: Redacted.Redacted<string>,
): Effect.fn.Return<Visitor, ChatRefusal> {
  const { jwtVerify, errors } = yield* Effect.promise(() => import("jose"));
  const currentDate = new Date(yield* Clock.currentTimeMillis);
  const { payload } = yield* Effect.tryPromise({
    try: () => jwtVerify(token, Buffer.from(Redacted.value(secret)), { algorithms: ["HS256"], currentDate }),
    catch: (error) =>
      unauthorized(
        error instanceof errors.JWTExpired
          ? "Your sign-in has expired. Reload the page."
          : "The token is not signed with this chat's secret (HS256).",
      ),
  });
  if (!Schema.is(Claims)(payload)) return yield* unauthorized("The token needs the claims sub and exp.");
  const id = String(payload.sub);
  if (id.startsWith(ANONYMOUS_PREFIX))
    return yield* unauthorized(`A token's sub cannot start with ${ANONYMOUS_PREFIX}`);
  return { sender: { id, name: payload.name?.slice(0, 200) }, validUntil: payload.exp * 1000 };
});

export const identifyVisitor = (
  { headers }: WebhookRequest,
  { secret, anonymous = secret === undefined }: WebConfig,
): Effect.Effect<Visitor, ChatRefusal> => {
  const token = /^Bearer +(\S+)$/i.exec(headers.authorization ?? "")?.[1] ?? "";
  if (secret && token.includes(".")) return signedVisitor(token, secret);
  if (!anonymous) return unauthorized("Sign in to use this chat.");
  if (token.includes(".")) return unauthorized("This chat has no secret with which to check a signed token.");
  return ANONYMOUS_SECRET.test(token)
    ? Effect.succeed(anonymousVisitor(token))
    : unauthorized("Give Authorization: Bearer, with 32 to 128 random letters and digits that the visitor keeps.");
};

const isLocalProxy = proxyAddress.compile(["loopback", "linklocal", "uniquelocal"]);

/**
 * The nearest public address, going by `X-Forwarded-For` only as far as local proxies wrote it. One subscriber usually
 * has a whole IPv6 /64, so that counts as one address.
 */
export const clientAddress = ({ headers, remoteAddress = "127.0.0.1" }: WebhookRequest): string => {
  const address = proxyAddress({ headers, socket: { remoteAddress } } as IncomingMessage, isLocalProxy);
  if (!ipaddr.isValid(address)) return remoteAddress;
  const parsed = ipaddr.process(address);
  return parsed.toByteArray().slice(0, 8).join(".");
};
