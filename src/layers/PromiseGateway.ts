// The gateway for programs that do not use Effect.

import * as Cause from "effect/Cause";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";
import * as FiberSet from "effect/FiberSet";
import { constVoid } from "effect/Function";
import * as Layer from "effect/Layer";
import * as ManagedRuntime from "effect/ManagedRuntime";
import * as Option from "effect/Option";
import * as Record from "effect/Record";
import * as Runtime from "effect/Runtime";
import * as Scope from "effect/Scope";
import * as Stream from "effect/Stream";
import type { AccountStatus } from "../domain/AccountStatus.js";
import type { FollowUpResult } from "../domain/inbox/FollowUpResult.js";
import type { DurableSendIntent } from "../domain/intent/Intent.js";
import { type IntentView, viewOf } from "../domain/intent/IntentView.js";
import type { SendRequest } from "../domain/intent/SendRequest.js";
import { Accounts } from "../services/account/Accounts.js";
import { Admin, type AdminOperations } from "../services/admin/Admin.js";
import { type BroadcastRequest, type BroadcastResult, broadcast } from "../services/automation/Broadcast.js";
import { type FollowUpRequest, followUp } from "../services/automation/FollowUp.js";
import { Outbox, type OutboxService, type SendError } from "../services/outbound/Outbox.js";
import type { LoggedEvent } from "../services/ports/store/EventLog.js";
import { StoreError } from "../services/ports/store/StoreError.js";
import { type FollowOptions, openEventFeed } from "../services/runtime/EventFeed.js";
import { makeFiberPool } from "../services/runtime/FiberPool.js";
import { type GatewayFailed, Supervisor } from "../services/runtime/Supervisor.js";
import { callAdmin, mapAdminMethods } from "./admin/AdminLayer.js";
import { type AgentFunction, agentFromFunction } from "./agents/promise.js";
import { decodeConfig, type GatewayOptions } from "./config/Config.js";
import type { AgentInput } from "./config/ResolveConfig.js";
import { FiberSettings } from "./FiberSettings.js";
import { Gateway, type GatewayServices } from "./Gateway.js";
import { ApiError } from "./http/ApiError.js";
import { type HttpHandlers, makeHttpHandlers } from "./http/Embedded.js";
import { errorResponse, GATEWAY_CLOSED, type OutgoingResponse, serializeBody } from "./http/Exchange.js";
import { type FetchHandler, toWebResponse } from "./http/FetchHandler.js";
import type { RequestListener } from "./http/RequestListener.js";
import { Listening } from "./http/Server.js";
import type { PromiseClient } from "./http/v1/Client.js";
import { logging } from "./telemetry/Logging.js";

export interface PromiseGatewayOptions extends Omit<GatewayOptions, "agents"> {
  readonly agents?: Readonly<Record<string, AgentInput | AgentFunction>>;
}

export type PromiseAdmin = {
  readonly [Name in keyof AdminOperations]: (
    ...input: Parameters<AdminOperations[Name]>
  ) => Promise<Effect.Effect.Success<ReturnType<AdminOperations[Name]>>>;
};

/** A rejection is one of Waybill's tagged errors, whose `_tag` and `message` say what is wrong. */
export interface PromiseGateway {
  /** Resolves once the message is stored. */
  readonly submit: (request: SendRequest) => Promise<IntentView>;
  /** Resolves once the send has ended or is held: see `outcome`. */
  readonly send: (request: SendRequest) => Promise<IntentView>;
  readonly broadcast: (request: BroadcastRequest) => Promise<ReadonlyArray<BroadcastResult>>;
  readonly followUp: (request: FollowUpRequest) => Promise<FollowUpResult>;
  readonly intent: (id: string) => Promise<IntentView>;
  readonly accounts: () => ReadonlyArray<AccountStatus>;
  /** Search, repair, health, trace and retention. */
  readonly admin: PromiseAdmin;
  /** Every operation of the HTTP API, as `waybill/client` has them. A rejection is an `ApiError`. */
  readonly api: PromiseClient;
  /** The durable events from this call on, or from `after`. It ends when `signal` aborts or the gateway closes. */
  readonly events: (options?: FollowOptions & { readonly signal?: AbortSignal }) => AsyncIterable<LoggedEvent>;
  /** What `GET /metrics` answers. */
  readonly metrics: () => Promise<string>;
  /** Serves the hooks, the API and the pages inside Hono, Next or whatever else uses the Fetch API. */
  readonly fetch: FetchHandler;
  /** The same for Express and `node:http`. */
  readonly requestListener: RequestListener;
  /** Where it listens, if it has a port of its own. */
  readonly url: string | undefined;
  /** Opens the local chat, at `<url>/chat#account=<name>&key=<chatKey>`, until the gateway closes. */
  readonly chatKey: string | undefined;
  /**
   * Resolves if a part that cannot be restarted, such as the store's writer, has failed. The gateway has then closed
   * itself, and every call rejects with this error. Stored work goes on when a new gateway opens the store.
   */
  readonly failed: Promise<GatewayFailed>;
  /** Lets requests in flight finish. What is still waiting is sent at the next start. */
  readonly close: () => Promise<void>;
}

const closedError = (): StoreError =>
  new StoreError({ message: "The gateway is closed. What it had accepted is kept." });

export const createGateway = async ({
  agents = {},
  ...options
}: PromiseGatewayOptions = {}): Promise<PromiseGateway> => {
  const services = Record.map(agents, (agent) => (typeof agent === "function" ? agentFromFunction(agent) : agent));
  const { log, http } = Either.getOrThrowWith(decodeConfig(options, process.cwd()), (error) => error);
  const managed = ManagedRuntime.make(
    Gateway.layer({ ...options, agents: services }).pipe(
      Layer.provideMerge(logging(log.level)),
      Layer.provideMerge(FiberSettings),
    ),
  );
  const runtime = Exit.getOrElse(await Effect.runPromiseExit(managed.runtimeEffect), (cause) => {
    throw Cause.squash(cause);
  });
  const outbox = Context.get(runtime.context, Outbox);
  const admin = Context.get(runtime.context, Admin);
  const listening = Option.getOrUndefined(Context.getOption(runtime.context, Listening));
  const scope = Effect.runSync(Scope.make());
  const supervisor = Context.get(runtime.context, Supervisor);
  // Not `runSync`, whose scheduler the fibers would inherit.
  const fork = await Runtime.runPromise(runtime, Scope.extend(FiberSet.makeRuntime(), scope));
  const runInPool = await Runtime.runPromise(runtime, Scope.extend(makeFiberPool(), scope));
  const whyClosed = (): GatewayFailed | StoreError => supervisor.fatal() ?? closedError();
  const closed = Effect.unsafeMakeLatch(false);
  let closing: Promise<void> | undefined;

  const close = (): Promise<void> => {
    closed.unsafeOpen();
    closing ??= managed.dispose().finally(() => Effect.runPromise(Scope.close(scope, Exit.void)));
    return closing;
  };

  const promiseOf = <A, E>(start: (onExit: (exit: Exit.Exit<A, E>) => void) => void): Promise<A> =>
    new Promise((resolve, reject) => {
      if (closing) throw whyClosed();
      start((exit) => {
        if (Exit.isSuccess(exit)) resolve(exit.value);
        else reject(Exit.isInterrupted(exit) ? whyClosed() : Cause.squash(exit.cause));
      });
    });

  const run = <A, E>(effect: Effect.Effect<A, E>): Promise<A> =>
    promiseOf<A, E>((onExit) => fork(Effect.exit(effect)).addObserver((ended) => onExit(Exit.flatten(ended))));

  const sending =
    (accept: OutboxService["send"]): PromiseGateway["send"] =>
    (request) =>
      promiseOf<DurableSendIntent, SendError>((onExit) => runInPool(accept(request), onExit)).then(viewOf);

  const failed = new Promise<GatewayFailed>((resolve) => {
    fork(Effect.flip(supervisor.awaitFatal)).addObserver((exit) => {
      if (Exit.isSuccess(exit))
        close()
          .catch(constVoid)
          .then(() => resolve(exit.value));
    });
  });

  const runWithServices = <A, E>(effect: Effect.Effect<A, E, GatewayServices>): Promise<A> =>
    run(Effect.provide(effect, runtime.context));

  // Without `http`, the handlers and their token are made by the first request.
  let made: Promise<HttpHandlers> | undefined;
  const handlers = (): Promise<HttpHandlers> => {
    made ??= runWithServices(Scope.extend(makeHttpHandlers, scope)).catch((error) => {
      made = undefined;
      throw error;
    });
    return made;
  };
  const chatKey =
    http &&
    (await handlers().then(
      (ready) => ready.chatKey,
      (error) => close().then(() => Promise.reject(error)),
    ));
  const unavailable = ({ message }: Error): OutgoingResponse =>
    errorResponse(new ApiError({ error: "unavailable", message }));

  const events: PromiseGateway["events"] = ({ signal, ...options } = {}) => {
    const aborted = Effect.async<void>((resume) => {
      const end = (): void => resume(Effect.void);
      if (signal?.aborted) end();
      signal?.addEventListener("abort", end);
      return Effect.sync(() => signal?.removeEventListener("abort", end));
    });
    // The log's position is read now, so that nothing is missed before the caller begins to iterate.
    const opened = fork(Effect.provide(openEventFeed(options), runtime.context));
    const followed = Stream.mapConcat(Stream.unwrap(Effect.flatten(Fiber.await(opened))), (page) => page.events);
    return Stream.toAsyncIterableRuntime(Stream.interruptWhen(followed, Effect.race(closed.await, aborted)), runtime);
  };

  // The API's definition is large, so it is loaded by the first call, and the methods cannot be listed before that.
  const api = new Proxy({} as PromiseClient, {
    get: (_, name) =>
      typeof name === "symbol" || name === "then" || name === "toJSON"
        ? undefined
        : async (input: unknown) =>
            runWithServices((await import("./http/v1/InProcess.js")).callInProcess(name, input)),
  });

  return {
    api,
    events,
    metrics: async () => runWithServices((await import("./telemetry/Prometheus.js")).metricsText()),
    fetch: (request, options) =>
      handlers().then(
        ({ fetch }) => (closing ? toWebResponse(errorResponse(GATEWAY_CLOSED)) : fetch(request, options)),
        (error) => toWebResponse(unavailable(error)),
      ),
    requestListener: (request, response) =>
      void handlers().then(
        ({ requestListener }) => requestListener(request, response),
        (error) => {
          const { headers, content } = serializeBody(unavailable(error));
          response.writeHead(503, headers).end(content);
        },
      ),
    submit: sending(outbox.submit),
    send: sending(outbox.send),
    broadcast: (request) => runWithServices(broadcast(request)),
    followUp: (request) => runWithServices(followUp(request)),
    intent: (id) => run(outbox.get(id)).then(viewOf),
    accounts: Context.get(runtime.context, Accounts).statuses,
    admin: mapAdminMethods((name) => (input) => run(callAdmin(admin, name, input))) as PromiseAdmin,
    url: listening?.url,
    chatKey,
    failed,
    close,
  };
};
