import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Layer from "effect/Layer";
import * as Option from "effect/Option";
import * as Stream from "effect/Stream";
import type { Dispatcher } from "undici";
import { type DeliveryError, notSent } from "../../domain/message/Failure.js";
import {
  Http,
  type HttpHeaders,
  type HttpRequest,
  type HttpResponse,
  type HttpService,
  type HttpStreamResponse,
} from "../../services/ports/transport/Http.js";
import { badAddress, CONNECT_TIMEOUT_MS, codeOf, tooLarge, unanswered, unreachable } from "./failures.js";
import { makeInbound, type Pausable } from "./inbound.js";
import { toWire } from "./request.js";

interface ResponseHandler {
  readonly streaming: boolean;
  readonly head: (status: number, headers: HttpHeaders) => void;
  readonly data: (chunk: Buffer, source: Pausable) => void;
  readonly end: (error?: DeliveryError) => void;
}

const joinRepeated = (headers: Record<string, string | Array<string> | undefined>): HttpHeaders => {
  for (const name in headers) {
    const value = headers[name];
    if (Array.isArray(value)) headers[name] = value.join(", ");
  }
  return headers as HttpHeaders;
};

/** Makes one request, and returns the way to abandon it. `responseHandler.end` is called exactly once. */
const exchange = (agent: Dispatcher, request: HttpRequest, responseHandler: ResponseHandler): (() => void) => {
  const wire = toWire(request);
  if (wire === undefined) {
    responseHandler.end(badAddress());
    return () => {};
  }
  const { url } = wire;
  // undici hands this over on a connected socket, just before the first byte: without it, nothing has left.
  let started: Dispatcher.DispatchController | undefined;
  let ended = false;
  let received = 0;

  const end = (error?: DeliveryError): void => {
    if (ended) return;
    ended = true;
    clearTimeout(deadline);
    if (error) started?.abort(error);
    responseHandler.end(error);
  };
  const fail = (why: string): void => end((started ? unanswered : unreachable)(url.host, why));
  const deadline = setTimeout(fail, wire.timeoutMs, "timed out");

  agent.dispatch(
    {
      origin: url.origin,
      path: url.pathname + url.search,
      method: request.method,
      headers: wire.headers,
      // undici streams a Blob, though its types do not say so.
      body: wire.content as Dispatcher.DispatchOptions["body"],
      idempotent: false,
    },
    {
      onRequestStart: (controller) => {
        if (ended) controller.abort(new Error("abandoned"));
        else started = controller;
      },
      onResponseStart: (_, status, headers) => {
        if (status < 200) return;
        if (responseHandler.streaming) clearTimeout(deadline);
        responseHandler.head(status, joinRepeated(headers));
      },
      onResponseData: (controller, chunk) => {
        received += chunk.length;
        if (received > wire.maxBytes && !responseHandler.streaming) end(tooLarge(url.host, wire.maxBytes));
        else responseHandler.data(chunk, controller);
      },
      onResponseEnd: () => end(),
      onResponseError: (_, error) => {
        if (started || codeOf(error) !== "UND_ERR_INVALID_ARG") return fail(codeOf(error));
        end(notSent("unknown", `The request to ${url.host} has an invalid address or header`));
      },
    },
  );
  return () => fail("abandoned");
};

const whole = (agent: Dispatcher, request: HttpRequest): Effect.Effect<HttpResponse, DeliveryError> =>
  Effect.async((resume) => {
    const chunks: Array<Buffer> = [];
    let status = 0;
    let headers: HttpHeaders = {};
    const abandon = exchange(agent, request, {
      streaming: false,
      head: (...head) => {
        [status, headers] = head;
      },
      data: (chunk) => chunks.push(chunk),
      end: (error) => resume(error ? Exit.fail(error) : Exit.succeed({ status, headers, body: Buffer.concat(chunks) })),
    });
    return Effect.sync(abandon);
  });

const streamed = (agent: Dispatcher, request: HttpRequest): ReturnType<HttpService["stream"]> =>
  Effect.gen(function* () {
    const inbound = yield* makeInbound<Option.Option<DeliveryError>>();
    const response = yield* Deferred.make<HttpStreamResponse, DeliveryError>();
    const body = Stream.repeatEffectOption(inbound.take);
    const responseHandler: ResponseHandler = {
      streaming: true,
      head: (status, headers) => Deferred.unsafeDone(response, Exit.succeed({ status, headers, body })),
      data: inbound.push,
      end: (error) => {
        if (error) Deferred.unsafeDone(response, Exit.fail(error));
        inbound.end(Option.fromNullable(error));
      },
    };
    yield* Effect.acquireRelease(
      Effect.sync(() => exchange(agent, request, responseHandler)),
      (abandon) => Effect.sync(abandon),
    );
    return yield* response;
  });

export const HttpLive: Layer.Layer<Http> = Layer.scoped(
  Http,
  Effect.gen(function* () {
    // Trust belongs to a connection, so each private CA has its own pool.
    const agents = new Map<string | undefined, Dispatcher>();
    yield* Effect.addFinalizer(() => Effect.promise(() => Promise.all([...agents.values()].map((a) => a.destroy()))));

    const open = async (ca: string | undefined): Promise<Dispatcher> => {
      const { default: Agent } = await import("undici/lib/dispatcher/agent.js");
      const agent =
        agents.get(ca) ??
        new Agent({ connect: { ca, timeout: CONNECT_TIMEOUT_MS }, headersTimeout: 0, bodyTimeout: 0 });
      agents.set(ca, agent);
      return agent;
    };
    const withAgent =
      <A, R>(call: (agent: Dispatcher, request: HttpRequest) => Effect.Effect<A, DeliveryError, R>) =>
      (request: HttpRequest): Effect.Effect<A, DeliveryError, R> => {
        const agent = agents.get(request.ca);
        if (agent) return call(agent, request);
        return Effect.flatMap(
          Effect.promise(() => open(request.ca)),
          (opened) => call(opened, request),
        );
      };
    return { request: withAgent(whole), stream: withAgent(streamed) };
  }),
);
