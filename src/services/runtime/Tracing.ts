import * as Context from "effect/Context";
import * as DefaultServices from "effect/DefaultServices";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Tracer from "effect/Tracer";
import type { TraceParent } from "../../domain/History.js";

export interface Tracing {
  /** Attributes are ids, kinds and counts: never a body or a secret. */
  readonly span: <A, E, R>(
    name: string,
    attributes: Record<string, unknown>,
    effect: Effect.Effect<A, E, R>,
    parent?: TraceParent,
  ) => Effect.Effect<A, E, R>;
  /** The current span, to store with work that goes on later. */
  readonly current: Effect.Effect<TraceParent | undefined>;
}

/** A caller's own span is still kept, so that its trace goes on in callbacks. */
const untraced: Tracing = {
  span: (_name, _attributes, effect) => effect,
  current: Effect.map(Effect.serviceOption(Tracer.ParentSpan), (span) =>
    Option.isSome(span) && span.value._tag === "ExternalSpan"
      ? { traceId: span.value.traceId, spanId: span.value.spanId }
      : undefined,
  ),
};

const traced: Tracing = {
  span: (name, attributes, effect, parent) =>
    Effect.withSpan(effect, `waybill.${name}`, {
      attributes,
      parent: parent && Tracer.externalSpan(parent),
      captureStackTrace: false,
    }),
  current: Effect.map(Effect.serviceOption(Tracer.ParentSpan), (span) =>
    Option.isSome(span) ? { traceId: span.value.traceId, spanId: span.value.spanId } : undefined,
  ),
};

/** Effect's own tracer exports nothing, so under it no span is made: they would cost more than the work they time. */
export const makeTracing: Effect.Effect<Tracing> = Effect.map(Effect.tracer, (tracer) =>
  tracer === Context.get(DefaultServices.liveServices, Tracer.Tracer) ? untraced : traced,
);
