import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as FiberSet from "effect/FiberSet";
import type * as Scope from "effect/Scope";
import { Http, type HttpBody, parseRetryAfter, statusFailure } from "../../sdk/index.js";
import { caller, type Fetch } from "./library.js";

/** The transport joins repeated headers with commas, and a cookie's expiry date has one too. */
const NEXT_COOKIE = /, (?=[^;,=\s]+=)/;

const bodyOf = (body: RequestInit["body"]): HttpBody | undefined => {
  if (body === undefined || body === null) return undefined;
  return body instanceof URLSearchParams ? { form: Object.fromEntries(body) } : { raw: body as string | Uint8Array };
};

const aborted = (signal: AbortSignal): Effect.Effect<never> =>
  signal.aborted
    ? Effect.interrupt
    : Effect.async((resume, done) =>
        signal.addEventListener("abort", () => resume(Effect.interrupt), { signal: done }),
      );

/** The library's `fetch`, on the shared transport, which knows whether a request left. It rejects with a DeliveryError. */
export const makeFetch: Effect.Effect<Fetch, never, Http | Scope.Scope> = Effect.gen(function* () {
  const http = yield* Http;
  // The runtime keeps this fiber's flags, and an adapter may be built where it cannot be interrupted.
  const run = yield* Effect.interruptible(FiberSet.makeRuntimePromise());
  return async (url, { method, headers, body, signal } = {}) => {
    const { refs, signal: interrupted } = caller.getStore() ?? {};
    // A send that has timed out may be repeated, so its upload must not go on to post it.
    const stop = AbortSignal.any([signal, interrupted].flatMap((each) => each ?? []));
    stop.throwIfAborted();
    const exchange = Effect.gen(function* () {
      if (refs) yield* Effect.setFiberRefs(refs);
      const answer = yield* http.request({
        url: String(url),
        method: method === "POST" ? "POST" : "GET",
        headers: { ...Object.fromEntries(new Headers(headers)), "accept-encoding": "identity" },
        // The library follows a redirect with a GET that still names the body.
        body: method === "POST" ? bodyOf(body) : undefined,
      });
      if (answer.status < 400) return answer;
      const retryAfterMs = parseRetryAfter(answer.headers["retry-after"], yield* Clock.currentTimeMillis);
      return yield* statusFailure(answer.status, `Zalo answered HTTP ${answer.status}`, { retryAfterMs });
    });
    const answer = Either.getOrThrowWith(
      await run(Effect.either(Effect.raceFirst(exchange, aborted(stop)))),
      (error) => error,
    );
    const pairs = Object.entries(answer.headers).flatMap(([name, value = ""]) =>
      (name === "set-cookie" ? value.split(NEXT_COOKIE) : [value]).map((one) => [name, one]),
    );
    return new Response(answer.body.length === 0 ? null : answer.body, { status: answer.status, headers: pairs });
  };
});
