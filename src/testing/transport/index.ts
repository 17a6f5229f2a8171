import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type * as Scope from "effect/Scope";
import { notSent } from "../../domain/message/Failure.js";
import { oneLineOnly } from "../../layers/transport/connection.js";
import { unreachable } from "../../layers/transport/failures.js";
import { programMissing } from "../../layers/transport/processes.js";
import { Http } from "../../services/ports/transport/Http.js";
import { Processes, type ProcessesService } from "../../services/ports/transport/Processes.js";
import { Sockets, type SocketsService } from "../../services/ports/transport/Sockets.js";
import type { Transports } from "../../services/ports/transport/Transports.js";
import { connectTo } from "./connection.js";
import type { FakePlatform } from "./FakePlatform.js";
import { fakeHttp } from "./http.js";

export type * from "./FakePlatform.js";

const ABNORMAL_CLOSURE = 1006;

const fakeSockets = (platform: FakePlatform, scope: Scope.Scope): SocketsService => ({
  webSocket: Effect.fnUntraced(function* (request) {
    const { host } = new URL(request.url);
    const session = platform.webSocket?.(request) ?? "refuse";
    if (session === "refuse") return yield* unreachable(host, "ECONNREFUSED");
    if (session === "unauthorized") return yield* notSent("auth", `${host} refused the socket (HTTP 401)`);
    return yield* connectTo(session, scope, { peer: host, defaultCode: ABNORMAL_CLOSURE });
  }),
  tcp: Effect.fnUntraced(function* (request) {
    const session = platform.tcp?.(request) ?? "refuse";
    if (session === "refuse") return yield* unreachable(request.host, "ECONNREFUSED");
    const connection = yield* connectTo(session, scope, { peer: request.host });
    return { ...connection, send: oneLineOnly(connection.send) };
  }),
});

const fakeProcesses = (platform: FakePlatform, scope: Scope.Scope): ProcessesService => ({
  spawn: Effect.fnUntraced(function* (request) {
    const stderr: Array<string> = [];
    const session = platform.spawn?.(request, (text) => stderr.push(text)) ?? "missing";
    if (session === "missing") return yield* programMissing(request.program);
    const connection = yield* connectTo(session, scope, { peer: request.program, defaultCode: 0 });
    return { ...connection, send: oneLineOnly(connection.send), stderr: Effect.sync(() => stderr.join("")) };
  }),
});

/** Transports that lead to a fake in this process. They use fibers and `Clock` alone, so they run under TestClock. */
export const fakeTransports = (platform: FakePlatform): Layer.Layer<Transports> =>
  Layer.scopedContext(
    Effect.map(Effect.scope, (scope) =>
      Context.make(Http, fakeHttp(platform.http ?? (() => Effect.succeed("refuse")), scope)).pipe(
        Context.add(Sockets, fakeSockets(platform, scope)),
        Context.add(Processes, fakeProcesses(platform, scope)),
      ),
    ),
  );
