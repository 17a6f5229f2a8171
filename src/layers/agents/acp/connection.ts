// A coding agent's process, spoken to through the official Agent Client Protocol SDK. One process serves all sessions.
import { resolve } from "node:path";
import * as acp from "@agentclientprotocol/sdk";
import * as Effect from "effect/Effect";
import * as Runtime from "effect/Runtime";
import type * as Scope from "effect/Scope";
import * as Stream from "effect/Stream";
import { AgentError } from "../../../domain/turn/AgentEvent.js";
import { makeScrubber } from "../../../services/account/RuntimeConfig.js";
import { Processes } from "../../../services/ports/transport/Processes.js";
import { ProcessesLive } from "../../transport/processes.js";
import { type AcpConfig, type AgentPlace, revealAll } from "../AgentConfig.js";
import { agentError } from "../endpoint.js";

/** The turn that is prompting a session. */
export interface SessionListener {
  readonly onUpdate: (update: acp.SessionUpdate) => void;
  readonly onPermission: (request: acp.RequestPermissionRequest) => Promise<acp.RequestPermissionResponse>;
}

export interface AcpConnection {
  readonly agent: acp.ClientContext;
  readonly capabilities: acp.AgentCapabilities;
  readonly cwd: string;
  readonly listeners: Map<string, SessionListener>;
  /** The sessions that this process has open, each with the end of its latest prompt. */
  readonly sessions: Map<string, Promise<unknown>>;
  readonly isAlive: () => boolean;
  /** Runs a request, and names what went wrong without the config's secrets. */
  readonly call: <A>(what: string, request: () => Promise<A>) => Effect.Effect<A, AgentError>;
}

export const CANCELLED: acp.RequestPermissionResponse = { outcome: { outcome: "cancelled" } };

const START_TIMEOUT = "60 seconds";
const AUTH_REQUIRED = -32000;
/** A coding agent runs commands, so it gets none of the gateway's secrets unless `env` passes them on. */
const INHERITED =
  /^(?:HOME|PATH|PATHEXT|SHELL|TERM|USER|LOGNAME|LANG|LC_\w+|TZ|TMPDIR|TEMP|XDG_\w+|APPDATA|LOCALAPPDATA|USERPROFILE|SYSTEMROOT)$/i;

export const connect = Effect.fnUntraced(function* (
  config: AcpConfig,
  place: AgentPlace,
): Effect.fn.Return<AcpConnection, AgentError, Scope.Scope> {
  const cwd = resolve(place.folder, config.cwd ?? ".");
  const inherited = Object.entries(process.env).filter(([name]) => INHERITED.test(name));
  const env = { ...(Object.fromEntries(inherited) as Record<string, string>), ...revealAll(config.env) };
  const child = yield* Effect.flatMap(Processes, ({ spawn }) =>
    spawn({ program: config.command, args: config.args, cwd, env, inheritEnv: false }),
  ).pipe(
    Effect.provide(ProcessesLive),
    Effect.mapError(({ message }) => agentError(`${message} Its folder is ${cwd}`)),
  );
  const runtime = yield* Effect.runtime<never>();
  const lines = Stream.map(Stream.repeatEffect(child.receive), (line) => Buffer.concat([line, Buffer.from("\n")]));
  const output = new WritableStream<Uint8Array>({
    write: (bytes) => Runtime.runPromise(runtime, child.send(Buffer.from(bytes).toString().trimEnd())),
  });
  const listeners = new Map<string, SessionListener>();
  const connection = acp
    .client({ name: "waybill" })
    .onNotification(acp.methods.client.session.update, ({ params }) =>
      listeners.get(params.sessionId)?.onUpdate(params.update),
    )
    .onRequest(
      acp.methods.client.session.requestPermission,
      ({ params }) => listeners.get(params.sessionId)?.onPermission(params) ?? CANCELLED,
    )
    .connect(
      acp.ndJsonStream(
        output,
        Stream.toReadableStreamRuntime(
          Stream.catchAll(lines, () => Stream.empty),
          runtime,
        ),
      ),
    );
  yield* Effect.addFinalizer(() => Effect.sync(() => connection.close()));

  const scrub = makeScrubber(config);
  const call: AcpConnection["call"] = (what, request) =>
    Effect.tryPromise({
      try: request,
      catch: (error) => {
        if (error instanceof acp.RequestError && error.code === AUTH_REQUIRED)
          return new AgentError({
            code: "missing_api_key",
            message: `${config.command} needs a login: run it once by hand, or pass its key in env`,
          });
        const why = connection.signal.aborted
          ? "it exited"
          : scrub(error instanceof Error ? error.message : String(error));
        return agentError(`${config.command} could not ${what}: ${why.slice(0, 300)}`);
      },
    });

  const { agentCapabilities = {}, protocolVersion } = yield* call("start", () =>
    connection.agent.request(acp.methods.agent.initialize, {
      protocolVersion: acp.PROTOCOL_VERSION,
      clientCapabilities: {},
    }),
  ).pipe(
    Effect.timeoutFail({
      duration: START_TIMEOUT,
      onTimeout: () => agentError(`${config.command} does not answer. Check that args start its ACP mode`),
    }),
    Effect.catchAll((error) =>
      Effect.flatMap(child.stderr, (stderr) =>
        agentError([error.message, scrub(stderr).slice(-500).trim()].filter(Boolean).join(". ")),
      ),
    ),
  );
  if (protocolVersion !== acp.PROTOCOL_VERSION)
    return yield* agentError(
      `${config.command} speaks version ${protocolVersion} of the protocol, and Waybill ${acp.PROTOCOL_VERSION}`,
    );
  const isAlive = (): boolean => !connection.signal.aborted;
  return {
    agent: connection.agent,
    capabilities: agentCapabilities,
    cwd,
    listeners,
    sessions: new Map(),
    isAlive,
    call,
  };
});
