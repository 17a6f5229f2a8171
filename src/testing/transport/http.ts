import { buffer } from "node:stream/consumers";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Fiber from "effect/Fiber";
import type * as Scope from "effect/Scope";
import * as Stream from "effect/Stream";
import type { DeliveryError } from "../../domain/message/Failure.js";
import { badAddress, tooLarge, unanswered, unreachable } from "../../layers/transport/failures.js";
import { toWire, type WireRequest } from "../../layers/transport/request.js";
import type { HttpHeaders, HttpRequest, HttpResponse, HttpService } from "../../services/ports/transport/Http.js";
import type { FakeHttp, FakeRequest, FakeResponse } from "./FakePlatform.js";

export const parseFakeBody = (headers: HttpHeaders, raw: Buffer): unknown => {
  const type = headers["content-type"] ?? "";
  if (type.includes("json")) return Either.try(() => JSON.parse(raw.toString())).pipe(Either.getOrElse(() => raw));
  if (type.includes("urlencoded")) return Object.fromEntries(new URLSearchParams(raw.toString()));
  return raw.length === 0 ? undefined : raw;
};

export const encodeFakeResponse = (response: FakeResponse): HttpResponse<Stream.Stream<Uint8Array, unknown>> => {
  const { status = 200, headers, json, body = JSON.stringify(json) ?? "", stream = Stream.make(body) } = response;
  return {
    status,
    headers: json === undefined ? { ...headers } : { "content-type": "application/json", ...headers },
    body: Stream.map(stream, (piece) => Buffer.from(piece)),
  };
};

/** Blobs are handed over unread, since reading one is real I/O. */
const asReceived = ({ method, body }: HttpRequest, wire: WireRequest): Effect.Effect<FakeRequest> => {
  const { url, headers, content = "" } = wire;
  if (content instanceof Blob) {
    const fields = body && "multipart" in body ? Object.fromEntries(body.multipart) : content;
    return Effect.succeed({ method, url, headers, body: fields, raw: Buffer.alloc(0) });
  }
  const isWhole = typeof content === "string" || content instanceof Uint8Array;
  const read = isWhole ? Effect.succeed(Buffer.from(content)) : Effect.promise(() => buffer(content));
  return Effect.map(read, (raw) => ({ method, url, headers, body: parseFakeBody(headers, raw), raw }));
};

export const fakeHttp = (handle: FakeHttp, scope: Scope.Scope): HttpService => {
  const call = <Body>(
    request: HttpRequest,
    read: (body: Stream.Stream<Uint8Array, DeliveryError>, wire: WireRequest) => Effect.Effect<Body, DeliveryError>,
  ): Effect.Effect<HttpResponse<Body>, DeliveryError> =>
    Effect.suspend(() => {
      const wire = toWire(request);
      if (wire === undefined) return Effect.fail(badAddress());
      const { host } = wire.url;
      const reset = (): DeliveryError => unanswered(host, "ECONNRESET");
      return Effect.gen(function* () {
        const answer = yield* Fiber.join(
          yield* Effect.forkIn(Effect.flatMap(asReceived(request, wire), handle), scope),
        );
        if (answer === "refuse") return yield* unreachable(host, "ECONNREFUSED");
        if (answer === "reset") return yield* reset();
        const response = encodeFakeResponse(answer);
        return { ...response, body: yield* read(Stream.mapError(response.body, reset), wire) };
      }).pipe(Effect.timeoutFail({ duration: wire.timeoutMs, onTimeout: () => unanswered(host, "timed out") }));
    });

  return {
    stream: (request) => call(request, Effect.succeed),
    request: (request) =>
      call(request, (body, { url, maxBytes }) =>
        Stream.runCollect(body).pipe(
          Effect.map((chunks) => Buffer.concat([...chunks])),
          Effect.filterOrFail(
            (bytes) => bytes.length <= maxBytes,
            () => tooLarge(url.host, maxBytes),
          ),
        ),
      ),
  };
};
