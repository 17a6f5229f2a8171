import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Option from "effect/Option";
import type * as Scope from "effect/Scope";
import type { StoreError } from "../../services/ports/store/StoreError.js";
import { ConfigService } from "../config/ConfigService.js";
import { type FetchHandler, makeFetchHandler } from "./FetchHandler.js";
import { HttpHandler, httpHandler } from "./Handler.js";
import { makeRequestListener, type RequestListener } from "./RequestListener.js";
import type { ApiServices } from "./v1/Handlers.js";

/** The gateway's hooks, API and pages, for a server that the program runs. */
export interface HttpHandlers {
  /** For Hono, Next and whatever else uses the Fetch API. */
  readonly fetch: FetchHandler;
  /** For Express and `node:http`. */
  readonly requestListener: RequestListener;
  /** Opens the local chat and nothing else. */
  readonly chatKey: string;
}

const fromHandler = Effect.all({
  fetch: makeFetchHandler,
  requestListener: makeRequestListener,
  chatKey: Effect.map(HttpHandler, ({ chatKey }) => chatKey),
});

/** They answer until the scope closes. A gateway that also listens shares its rate limits and chat key with them. */
export const makeHttpHandlers: Effect.Effect<HttpHandlers, StoreError, ApiServices | Scope.Scope> = Effect.gen(
  function* () {
    const shared = yield* Effect.serviceOption(HttpHandler);
    if (Option.isSome(shared)) return yield* Effect.provideService(fromHandler, HttpHandler, shared.value);
    return yield* Effect.provide(fromHandler, yield* Layer.build(httpHandler((yield* ConfigService).config())));
  },
);
