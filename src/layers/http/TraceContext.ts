import * as Effect from "effect/Effect";
import * as Tracer from "effect/Tracer";
import type { IncomingRequest } from "./Exchange.js";

/** W3C Trace Context. A later version may add fields, and an id of all zeros is invalid. */
const TRACEPARENT = /^(?!ff)[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-[0-9a-f]{2}(?:-|$)/;

/** Makes the work part of its caller's trace. A header that is not valid is ignored, as the standard asks. */
export const inCallersTrace = <A, E, R>(
  { headers }: IncomingRequest,
  work: Effect.Effect<A, E, R>,
): Effect.Effect<A, E, R> => {
  const [, traceId, spanId] = (typeof headers.traceparent === "string" && TRACEPARENT.exec(headers.traceparent)) || [];
  return traceId && spanId
    ? Effect.provideService(work, Tracer.ParentSpan, Tracer.externalSpan({ traceId, spanId }))
    : work;
};
