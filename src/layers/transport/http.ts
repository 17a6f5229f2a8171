import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Exit from "effect/Exit";
import { constVoid, identity } from "effect/Function";
import * as Layer from "effect/Layer";
import * as Option from "effect/Option";
import * as Redacted from "effect/Redacted";
import * as Scope from "effect/Scope";
import * as Stream from "effect/Stream";
import type { Agent, Dispatcher } from "undici";
import { DeliveryError, failureOf, notSent } from "../../domain/message/Failure.js";
import {
  Http,
  type HttpHeaders,
  type HttpRequest,
  type HttpResponse,
  type HttpService,
  type HttpStreamResponse,
} from "../../services/ports/transport/Http.js";
import { awaitCallback } from "../../services/runtime/Finally.js";
import {
  badAddress,
  CONNECT_TIMEOUT_MS,
  codeOf,
  ProxyError,
  tooLarge,
  unanswered,
  unreachable,
  wasNotForwarded,
} from "./failures.js";
import { makeInbound, type Pausable } from "./inbound.js";
import { currentProxyChoice, type Destination, destinationOf } from "./proxyChoice.js";
import { toWire } from "./request.js";

interface ResponseHandler {
  readonly streaming: boolean;
  readonly head: (status: number, headers: HttpHeaders) => void;
  readonly data: (chunk: Buffer, source: Pausable) => void;
  readonly end: (error?: DeliveryError) => void;
}

interface Route {
  readonly agent: Dispatcher;
  /** Set for a request that is handed whole to an HTTP proxy, and does not go through a tunnel. */
  readonly forwardTo?: { readonly origin: string; readonly headers: HttpHeaders };
}

/** Many proxies open tunnels only to port 443, and answer so for any other. */
const NO_TUNNEL = [400, 403, 405, 501];
class TunnelRefused extends DeliveryError {}

const WAIT_FOR_END_MS = 1000;
/** This many streams are read without delay, since they cost little. Further ones are read at intervals. */
const MAX_UNBATCHED_STREAMS = 10;
const TOKEN_READ_INTERVAL_MS = 200;

const joinRepeated = (headers: Record<string, string | Array<string> | undefined>): HttpHeaders => {
  for (const name in headers) {
    const value = headers[name];
    if (Array.isArray(value)) headers[name] = value.join(", ");
  }
  return headers as HttpHeaders;
};

/** Makes one request, and returns the way to abandon it. `responseHandler.end` is called exactly once. */
const exchange = (
  { agent, forwardTo }: Route,
  request: HttpRequest,
  responseHandler: ResponseHandler,
): (() => void) => {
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
  const fail = (why: string): void => {
    if (!ended) end((started ? unanswered : unreachable)(url.host, why));
  };
  const deadline = setTimeout(fail, wire.timeoutMs, "timed out");

  agent.dispatch(
    {
      origin: forwardTo?.origin ?? url.origin,
      path: (forwardTo ? url.origin : "") + url.pathname + url.search,
      method: request.method,
      headers: forwardTo ? { host: url.host, ...wire.headers, ...forwardTo.headers } : wire.headers,
      // undici streams a Blob, though its types do not say so.
      body: wire.content as Dispatcher.DispatchOptions["body"],
      idempotent: false,
    },
    {
      onRequestStart: (controller) => {
        if (ended) controller.abort(new Error("abandoned"));
        else started = controller;
      },
      onResponseStart: (_, status, headers, statusText) => {
        if (status < 200) return;
        if (forwardTo && wasNotForwarded(status, joinRepeated(headers), statusText))
          return end(unreachable(url.host, `the proxy ${forwardTo.origin} answered ${status}`));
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
        if (error instanceof ProxyError && NO_TUNNEL.includes(error.status ?? 0))
          return end(new TunnelRefused(failureOf(unreachable(url.host, error.code))));
        if (started || codeOf(error) !== "UND_ERR_INVALID_ARG") return fail(codeOf(error));
        end(notSent("unknown", `The request to ${url.host} has an invalid address or header`));
      },
    },
  );
  return () => fail("abandoned");
};

const whole = (route: Route, request: HttpRequest): Effect.Effect<HttpResponse, DeliveryError> =>
  awaitCallback((resume) => {
    const chunks: Array<Buffer> = [];
    let status = 0;
    let headers: HttpHeaders = {};
    return exchange(route, request, {
      streaming: false,
      head: (...head) => {
        [status, headers] = head;
      },
      data: (chunk) => chunks.push(chunk),
      end: (error) => resume(error ? Exit.fail(error) : Exit.succeed({ status, headers, body: Buffer.concat(chunks) })),
    });
  });

const streamed = Effect.fnUntraced(function* (
  route: Route,
  request: HttpRequest,
): Effect.fn.Return<HttpStreamResponse, DeliveryError, Scope.Scope> {
  const inbound = yield* makeInbound<Option.Option<DeliveryError>>();
  const response = yield* Deferred.make<HttpStreamResponse, DeliveryError>();
  const body = Stream.repeatEffectOption(inbound.take);
  const read: HttpStreamResponse["read"] = (consume) =>
    Effect.matchEffect(inbound.takeWhile(consume), {
      onSuccess: () => Effect.succeed(true),
      onFailure: Option.match({ onNone: () => Effect.succeed(false), onSome: Effect.fail }),
    });
  let abandonLater: NodeJS.Timeout | undefined;
  const responseHandler: ResponseHandler = {
    streaming: true,
    head: (status, headers) => Deferred.unsafeDone(response, Exit.succeed({ status, headers, body, read })),
    data: inbound.push,
    end: (error) => {
      clearTimeout(abandonLater);
      if (error) Deferred.unsafeDone(response, Exit.fail(error));
      inbound.end(Option.fromNullable(error));
    },
  };
  let abandon = constVoid;
  yield* Scope.addFinalizerExit(yield* Effect.scope, (exit) =>
    Effect.sync(() => {
      if (!inbound.isOpen() || Exit.isFailure(exit)) return abandon();
      // A reader often has all it needs just before the end. Abandoning would close a connection that can be reused.
      abandonLater = setTimeout(abandon, WAIT_FOR_END_MS);
    }),
  );
  abandon = exchange(route, request, responseHandler);
  return yield* response;
});

type Call<A, R> = (route: Route, request: HttpRequest) => Effect.Effect<A, DeliveryError, R>;

const loadAgent = async (): Promise<typeof Agent> => (await import("undici/lib/dispatcher/agent.js")).default;

export const HttpLive: Layer.Layer<Http> = Layer.scoped(
  Http,
  Effect.gen(function* () {
    const proxies = yield* currentProxyChoice;
    // Trust and the proxy belong to a connection, so each combination has its own pool.
    const agents = new Map<string | undefined, Dispatcher>();
    /** The proxies and origins for which a tunnel was refused and forwarding worked. */
    const forwarded = new Set<string>();
    yield* Effect.addFinalizer(() => Effect.promise(() => Promise.all([...agents.values()].map((a) => a.destroy()))));

    const pool = (
      key: string | undefined,
      connect: () => Promise<Agent.Options["connect"]>,
    ): Effect.Effect<Dispatcher> =>
      Effect.promise(async () => {
        const [Pool, options] = [await loadAgent(), { connect: await connect(), headersTimeout: 0, bodyTimeout: 0 }];
        const agent = agents.get(key) ?? new Pool(options);
        agents.set(key, agent);
        return agent;
      });
    const direct = (ca: string | undefined): Effect.Effect<Dispatcher> =>
      pool(ca, async () => ({ ca, timeout: CONNECT_TIMEOUT_MS }));

    const callDirectly = <A, R>(call: Call<A, R>, request: HttpRequest): Effect.Effect<A, DeliveryError, R> => {
      const agent = agents.get(request.ca);
      return agent ? call({ agent }, request) : Effect.flatMap(direct(request.ca), (agent) => call({ agent }, request));
    };

    let tokenStreams = 0;
    const streamTokens = Effect.fnUntraced(function* (
      request: HttpRequest,
    ): Effect.fn.Return<HttpStreamResponse, DeliveryError, Scope.Scope> {
      yield* Scope.addFinalizer(
        yield* Effect.scope,
        Effect.sync(() => tokenStreams--),
      );
      if (++tokenStreams <= MAX_UNBATCHED_STREAMS) return yield* callDirectly(streamed, request);
      const { ca } = request;
      const connect = async (): Promise<Agent.Options["connect"]> =>
        (await import("./batchedReads.js")).batchedConnector(
          { ca, timeout: CONNECT_TIMEOUT_MS },
          TOKEN_READ_INTERVAL_MS,
        );
      const key = `batched ${ca}`;
      return yield* streamed({ agent: agents.get(key) ?? (yield* pool(key, connect)) }, request);
    });

    // A tunnel is tried even for plain HTTP: of a forwarded request, the proxy's failure looks like the server's.
    const callThroughProxy = Effect.fnUntraced(function* <A extends { readonly status: number }, R>(
      call: Call<A, R>,
      request: HttpRequest,
    ): Effect.fn.Return<A, DeliveryError, R> {
      const url = URL.parse(request.url);
      const proxy = url && (yield* proxies.proxyFor(destinationOf(url), request.proxy));
      if (!proxy) return yield* callDirectly(call, request);
      const { connectorThrough, proxyHeaders } = yield* Effect.promise(() => import("./tunnel.js"));
      const forwardTo = { origin: proxy.origin, headers: proxyHeaders(proxy) };
      const forward = Effect.flatMap(direct(undefined), (agent) => call({ agent, forwardTo }, request));
      const pair = `${proxy.href} ${url.origin}`;
      if (forwarded.has(pair)) return yield* forward;
      const agent = yield* pool(`${proxy.href} ${request.ca}`, async () => connectorThrough(() => proxy, request.ca));
      return yield* Effect.catchIf(
        call({ agent }, request),
        (error) => error instanceof TunnelRefused && url.protocol === "http:",
        (refusal) =>
          forward.pipe(
            Effect.filterOrFail(
              ({ status }) => status !== 403,
              () => refusal,
            ),
            Effect.tap(() => forwarded.add(pair)),
          ),
      );
    });

    const routed =
      <A extends { readonly status: number }, R>(call: Call<A, R>) =>
      (request: HttpRequest): Effect.Effect<A, DeliveryError, R> =>
        proxies.applies(request.proxy) ? callThroughProxy(call, request) : callDirectly(call, request);

    const libraryAgents: HttpService["libraryAgents"] = Effect.fnUntraced(function* (own) {
      if (!proxies.applies(own)) return undefined;
      const { connectorThrough, nodeAgentThrough } = yield* Effect.promise(() => import("./tunnel.js"));
      const proxyFor = (to: Destination): URL | undefined => Either.getOrThrowWith(proxies.proxyFor(to, own), identity);
      const dispatcher = yield* pool(`library ${own && Redacted.value(own)}`, async () => connectorThrough(proxyFor));
      return { agent: nodeAgentThrough(proxyFor), dispatcher };
    });
    const stream: HttpService["stream"] = (request) =>
      request.carriesTokens && !proxies.applies(request.proxy) ? streamTokens(request) : routed(streamed)(request);
    return { request: routed(whole), stream, libraryAgents };
  }),
);
