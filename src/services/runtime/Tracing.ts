import * as Context from "effect/Context";
import * as DefaultServices from "effect/DefaultServices";
import * as Effect from "effect/Effect";
import * as Tracer from "effect/Tracer";
import type { TraceParent } from "../../domain/History.js";

export interface Tracing {
  readonly isOn: boolean;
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

const parentOf = (span: Tracer.AnySpan | undefined): Effect.Effect<TraceParent | undefined> =>
  Effect.succeed(span && { traceId: span.traceId, spanId: span.spanId });

/** A caller's own span is still kept, so that its trace goes on in callbacks. */
const untraced: Tracing = {
  isOn: false,
  span: (_name, _attributes, effect) => effect,
  current: Effect.withFiberRuntime(({ currentSpan }) =>
    parentOf(currentSpan?._tag === "ExternalSpan" ? currentSpan : undefined),
  ),
};

const traced: Tracing = {
  isOn: true,
  span: (name, attributes, effect, parent) =>
    Effect.withSpan(effect, `waybill.${name}`, {
      attributes,
      parent: parent && Tracer.externalSpan(parent),
      captureStackTrace: false,
    }),
  current: Effect.withFiberRuntime(({ currentSpan }) => parentOf(currentSpan)),
};

/** Effect's own tracer exports nothing, so under it no span is made: they would cost more than the work they time. */
export const makeTracing: Effect.Effect<Tracing> = Effect.map(Effect.tracer, (tracer) =>
  tracer === Context.get(DefaultServices.liveServices, Tracer.Tracer) ? untraced : traced,
);
