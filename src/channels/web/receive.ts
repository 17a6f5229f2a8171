// Decides who may use the chat: the page's origin, the visitor's token, and both allowances.
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import {
  type AccountHostService,
  type MessageReceiveAdapter,
  type Receiver,
  type StoreError,
  WebhookRefused,
  type WebhookRequest,
  type WebhookResponse,
} from "../../sdk/index.js";
import type { WebConfig } from "./config.js";
import { downloadFile } from "./files.js";
import { makeQuotas } from "./quotas.js";
import { type ChatRefusal, refusalResponse } from "./refusal.js";
import type { StoredChats } from "./send.js";
import { serveChat } from "./serve.js";
import { clientAddress, identifyVisitor } from "./visitor.js";

const PREFLIGHT: WebhookResponse = {
  status: 204,
  headers: {
    "access-control-allow-methods": "GET, POST, PUT",
    "access-control-allow-headers": "authorization, content-type, last-event-id",
    "access-control-max-age": "7200",
  },
};

/** A request with no `Origin` is not from another site's page. Scripts cannot set `Sec-Fetch-Site`. */
const mayCall = ({ headers }: WebhookRequest, origins: ReadonlyArray<string>): boolean => {
  const { origin, host } = headers;
  if (origin === undefined || headers["sec-fetch-site"] === "same-origin") return true;
  return URL.parse(origin)?.host === host || origins.includes(origin) || origins.includes("*");
};

const withCors = (response: WebhookResponse, origin: string | undefined): WebhookResponse => ({
  ...response,
  headers: {
    ...response.headers,
    "cache-control": "no-store",
    ...(origin && { "access-control-allow-origin": origin, "access-control-expose-headers": "retry-after" }),
    vary: "origin",
  },
});

export const makeReceive = Effect.fnUntraced(function* (
  config: WebConfig,
  host: AccountHostService,
  chats: StoredChats,
): Effect.fn.Return<MessageReceiveAdapter, never, Scope.Scope> {
  const [visitors, addresses] = [makeQuotas(config.perVisitor), makeQuotas(config.perAddress)];
  const limits = { maxMessageLength: config.maxMessageLength, maxFileBytes: config.maxFileBytes };
  const streams = new Set<() => void>();
  let closed = false;
  yield* Effect.addFinalizer(() =>
    Effect.sync(() => {
      closed = true;
      for (const wake of streams) wake();
    }),
  );

  const watch = (visitorId: string, listener: () => void): Effect.Effect<unknown, never, Scope.Scope> =>
    Effect.acquireRelease(
      Effect.sync(() => streams.add(listener) && host.chats.watch(visitorId, listener)),
      (unwatch) => Effect.sync(() => streams.delete(listener) && unwatch()),
    );

  const serve = Effect.fnUntraced(function* (
    request: WebhookRequest,
    receiver: Receiver,
  ): Effect.fn.Return<WebhookResponse, ChatRefusal | StoreError> {
    if (request.method === "OPTIONS") return PREFLIGHT;
    const address = clientAddress(request);
    yield* addresses.request(address, 1);
    const { sender, validUntil = Number.POSITIVE_INFINITY } = yield* identifyVisitor(request, config);
    const { id } = sender;
    yield* visitors.request(id, 1);
    return yield* serveChat(
      {
        sender,
        limits,
        log: chats.log(id),
        files: chats.files(id),
        spend: (what, amount) => Effect.zipRight(visitors[what](id, amount), addresses[what](address, amount)),
        watch: (listener) =>
          Effect.all([visitors.holdConnection(id), addresses.holdConnection(address), watch(id, listener)], {
            discard: true,
          }),
        isOpen: (now) => !closed && now < validUntil,
        isPaused: host.isPaused,
      },
      request,
      receiver,
    );
  });

  return {
    download: (attachment) => downloadFile(host.chats, attachment),
    webhook: (request, receiver) => {
      if (!mayCall(request, config.origins)) {
        return new WebhookRefused({ status: 403, message: "The page's origin is not in this account's origins" });
      }
      return serve(request, receiver).pipe(
        Effect.catchTag("ChatRefusal", (refusal) => Effect.succeed(refusalResponse(refusal))),
        Effect.map((response) => withCors(response, request.headers.origin)),
      );
    },
  };
});
