// The boundaries at which a test can break a gateway: each commit, and each call that changes or asks the platform.
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { type DeliveryError, notSent } from "../domain/message/Failure.js";
import type { DatabaseService } from "../layers/storage/Database.js";
import type { RuntimeConfig } from "../services/account/RuntimeConfig.js";
import {
  Adapter,
  type ChannelMessageAdapter,
  type NativeStream,
  type OutboundPart,
} from "../services/ports/Adapter.js";
import type { AnyChannel } from "../services/ports/Channel.js";
import { StoreError } from "../services/ports/store/StoreError.js";
import type { Connection } from "../services/ports/transport/Connection.js";
import { Http } from "../services/ports/transport/Http.js";
import { Processes, type SpawnRequest } from "../services/ports/transport/Processes.js";
import { Sockets, type TcpRequest, type WebSocketRequest } from "../services/ports/transport/Sockets.js";
import type { Transports } from "../services/ports/transport/Transports.js";

export interface Boundary {
  readonly at: "commit" | "send" | "edit" | "delete" | "lookup";
  /** `after` comes once the step has taken effect, and before the gateway knows that it has. */
  readonly phase: "before" | "after";
  readonly part?: OutboundPart;
}

/** At a commit, an error fails it. `hang` never answers. */
export type Fault = "crash" | "hang" | DeliveryError | StoreError;

export type FaultPlan = (boundary: Boundary) => Fault | undefined;

/** Injects the fault at the first `times` boundaries that match. */
export const faultAt = (
  where: Partial<Boundary> | ((boundary: Boundary) => boolean),
  fault: Fault,
  times = 1,
): FaultPlan => {
  let left = times;
  const matches =
    typeof where === "function"
      ? where
      : ({ at, phase }: Boundary): boolean => at === (where.at ?? at) && phase === (where.phase ?? "before");
  return (boundary) => (left > 0 && matches(boundary) && left-- ? fault : undefined);
};

/** The fault hooks of one gateway instance, from its start to its crash. */
export interface Wiring {
  readonly faultAt: FaultPlan;
  readonly severed: () => boolean;
  readonly storeIsDown: () => boolean;
  readonly crash: () => void;
}

const unavailable = (): StoreError => new StoreError({ message: "The store is unavailable: an injected fault" });

export const wiredDatabase = (database: DatabaseService, wiring: Wiring): DatabaseService => {
  const reachable = <A, E>(work: Effect.Effect<A, E>): Effect.Effect<A, E | StoreError> =>
    Effect.suspend(
      (): Effect.Effect<A, E | StoreError> => (wiring.severed() || wiring.storeIsDown() ? unavailable() : work),
    );
  const cross = (phase: Boundary["phase"]): Effect.Effect<void, StoreError> =>
    reachable(
      Effect.suspend(() => {
        const fault = wiring.faultAt({ at: "commit", phase });
        if (fault === "crash") wiring.crash();
        return fault === undefined ? Effect.void : unavailable();
      }),
    );
  return {
    ...database,
    execute: (sql, params, mode) => reachable(database.execute(sql, params, mode)),
    transaction: (body) =>
      reachable(database.transaction((execute) => Effect.tap(body(execute), () => cross("before")))).pipe(
        Effect.tap(() => cross("after")),
      ),
  };
};

const wiredAdapter = (adapter: ChannelMessageAdapter, wiring: Wiring): ChannelMessageAdapter => {
  const cross = (boundary: Boundary): Effect.Effect<void, DeliveryError> =>
    Effect.suspend(() => {
      const fault = wiring.severed() ? "hang" : wiring.faultAt(boundary);
      if (fault === undefined) return Effect.void;
      if (fault === "crash") wiring.crash();
      if (typeof fault === "string") return Effect.never;
      return fault._tag === "StoreError" ? notSent("transient", fault.message) : fault;
    });
  const around = <A>(
    at: Boundary["at"],
    part: OutboundPart | undefined,
    call: () => Effect.Effect<A, DeliveryError>,
  ): Effect.Effect<A, DeliveryError> =>
    Effect.tap(Effect.flatMap(cross({ at, phase: "before", part }), call), () => cross({ at, phase: "after", part }));
  const { send, live } = adapter;
  const { edit, delete: remove, reconcileUnknownSend: lookUp } = send;
  const wiredStream = ({ supports, start, update, finish, cancel }: NativeStream): NativeStream => ({
    supports,
    start: (part) => around("send", part, () => start(part)),
    update: (part, stream, shown) => around("edit", part, () => update(part, stream, shown)),
    finish: finish && ((part, stream) => around("edit", part, () => finish(part, stream))),
    cancel: cancel && ((target, stream) => around("delete", undefined, () => cancel(target, stream))),
  });
  return {
    ...adapter,
    live: live?.stream ? { ...live, stream: wiredStream(live.stream) } : live,
    send: {
      ...send,
      send: (part) => around("send", part, () => send.send(part)),
      edit: edit && ((part, of) => around("edit", part, () => edit(part, of))),
      delete: remove && ((target, of) => around("delete", undefined, () => remove(target, of))),
      reconcileUnknownSend: lookUp && ((part) => around("lookup", part, () => lookUp(part))),
    },
  };
};

export const wiredChannel = (channel: AnyChannel, wiring: Wiring): AnyChannel => ({
  ...channel,
  layer: (config) =>
    Layer.map(channel.layer(config), (built) =>
      Context.make(Adapter, wiredAdapter(Context.get(built, Adapter), wiring)),
    ),
});

export const wiredConfig = (config: RuntimeConfig, wiring: Wiring): RuntimeConfig => ({
  ...config,
  accounts: config.accounts.map((spec) => ({ ...spec, channel: wiredChannel(spec.channel, wiring) })),
});

/** A crashed gateway sends nothing, not even from its finalizers. */
export const wiredTransports = (
  transports: Context.Context<Transports>,
  wiring: Wiring,
): Context.Context<Transports> => {
  const alive =
    <Input, A, E, R>(call: (input: Input) => Effect.Effect<A, E, R>) =>
    (input: Input): Effect.Effect<A, E | DeliveryError, R> =>
      Effect.suspend(
        (): Effect.Effect<A, E | DeliveryError, R> =>
          wiring.severed() ? notSent("transient", "The gateway has crashed") : call(input),
      );
  const muted = <C extends Connection>(connection: C): C => ({ ...connection, send: alive(connection.send) });
  const [http, sockets, processes] = [
    Context.get(transports, Http),
    Context.get(transports, Sockets),
    Context.get(transports, Processes),
  ];
  return Context.make(Http, { request: alive(http.request), stream: alive(http.stream) }).pipe(
    Context.add(Sockets, {
      webSocket: alive((request: WebSocketRequest) => Effect.map(sockets.webSocket(request), muted)),
      tcp: alive((request: TcpRequest) => Effect.map(sockets.tcp(request), muted)),
    }),
    Context.add(Processes, { spawn: alive((request: SpawnRequest) => Effect.map(processes.spawn(request), muted)) }),
  );
};
