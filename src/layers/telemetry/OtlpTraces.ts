import * as OtelTracer from "@effect/opentelemetry/Tracer";
import { OTLPTraceExporter as JsonExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { OTLPTraceExporter as ProtobufExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { BasicTracerProvider, BatchSpanProcessor, type SpanExporter } from "@opentelemetry/sdk-trace-base";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type { ConfigError } from "../config/decode.js";
import { chooseProtocol, exporterOptions, flushOnClose, serviceResource, warnOfOutages } from "./Otlp.js";

/** An error's text and a span's log lines may quote a chat message, so only the error's type is exported. */
const redacting = (exporter: SpanExporter, onResult: (error: Error | undefined) => void): SpanExporter => ({
  shutdown: () => exporter.shutdown(),
  export: (spans, done) => {
    for (const { status, events } of spans) {
      status.message = events.find(({ name }) => name === "exception")?.attributes?.["exception.type"]?.toString();
      events.length = 0;
    }
    exporter.export(spans, (result) => {
      onResult(result.error);
      done(result);
    });
  },
});

export const OtlpTraces: Layer.Layer<never, ConfigError> = Layer.unwrapScoped(
  Effect.gen(function* () {
    const Exporter = yield* chooseProtocol("TRACES", ProtobufExporter, JsonExporter);
    const exporter = redacting(new Exporter(yield* exporterOptions("TRACES")), yield* warnOfOutages("Spans"));
    const provider = new BasicTracerProvider({
      resource: serviceResource(),
      spanProcessors: [new BatchSpanProcessor(exporter)],
    });
    yield* flushOnClose(provider);
    return Layer.setTracer(
      yield* Effect.provideService(OtelTracer.make, OtelTracer.OtelTracer, provider.getTracer("waybill")),
    );
  }),
);
