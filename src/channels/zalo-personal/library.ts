// The part of zca-js that this channel uses. It is spelt out because the package may not be installed.
import { AsyncLocalStorage } from "node:async_hooks";
import type { EventEmitter } from "node:events";
import * as Effect from "effect/Effect";
import type * as FiberRefs from "effect/FiberRefs";
import * as Predicate from "effect/Predicate";
import { DeliveryError, type LibraryAgents, maybeSent, notSent, type Pausable } from "../../sdk/index.js";

export const ThreadType = { user: 0, group: 1 };
export const QrEvent = { generated: 0, expired: 1, declined: 3, credentials: 4 };

export interface Credentials {
  readonly imei: string;
  readonly userAgent: string;
  readonly cookie: ReadonlyArray<unknown>;
}

export interface Api {
  readonly getOwnId: () => string;
  readonly keepAlive: () => Promise<unknown>;
  readonly sendMessage: (content: object, threadId: string, type: number) => Promise<unknown>;
  readonly sendTypingEvent: (threadId: string, type: number) => Promise<unknown>;
  readonly listener: Pick<EventEmitter, "on" | "off"> & {
    /** Its WebSocket, while it has one. */
    readonly ws?: Pausable | null;
    readonly start: (options: { readonly retryOnClose: boolean }) => void;
    readonly stop: () => void;
    readonly requestOldMessages: (type: number) => void;
  };
}

export interface LoginEvent {
  readonly type: number;
  readonly data: unknown;
  readonly actions: { readonly abort: () => unknown } | null;
}

export interface ZaloClient {
  readonly login: (credentials: Credentials) => Promise<Api>;
  readonly loginQR: (options: object, onEvent: (event: LoginEvent) => void) => Promise<Api>;
}

export type Fetch = (url: string, init?: RequestInit) => Promise<Response>;

export interface Library {
  readonly Zalo: new (options: {
    readonly selfListen: boolean;
    readonly checkUpdate: boolean;
    readonly logging: boolean;
    readonly polyfill: Fetch;
    /** For its WebSocket. */
    readonly agent?: LibraryAgents["agent"];
  }) => ZaloClient;
}

/** Zalo publishes no error codes, and the library's wording can quote a whole answer. */
const classify = (error: unknown): DeliveryError => {
  if (error instanceof DeliveryError) return error;
  // The library makes these checks itself, before any request.
  if (error instanceof Error && /^File .*(is not allowed|exceed maximum size)/s.test(error.message)) {
    return notSent("permission", "Zalo does not take a file of this type or size");
  }
  return Predicate.hasProperty(error, "code") && typeof error.code === "number"
    ? notSent("unknown", `Zalo refused the request with code ${error.code}`)
    : maybeSent("zca-js could not complete the request, or could not read Zalo's answer", "unknown");
};

/** The fiber that called the library, and a signal that is aborted when that fiber is interrupted. */
export const caller = new AsyncLocalStorage<{ readonly refs: FiberRefs.FiberRefs; readonly signal: AbortSignal }>();

export const call = <A>(run: () => Promise<A>): Effect.Effect<A, DeliveryError> =>
  Effect.flatMap(Effect.getFiberRefs, (refs) =>
    Effect.tryPromise({ try: (signal) => caller.run({ refs, signal }, run), catch: classify }),
  );
