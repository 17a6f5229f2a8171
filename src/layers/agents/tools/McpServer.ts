// One MCP server, through the official client. It is started when a turn first needs it, and again after it has died.

import { resolve } from "node:path";
import {
  type CallToolResult,
  Client,
  ProtocolError,
  StreamableHTTPClientTransport,
  type Tool,
} from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Predicate from "effect/Predicate";
import * as Scope from "effect/Scope";
import { AgentError } from "../../../domain/turn/AgentEvent.js";
import { fingerprint, makeScrubber } from "../../../services/account/RuntimeConfig.js";
import type { AgentHost, SharedResource } from "../../../services/ports/AgentHost.js";
import type { HttpService } from "../../../services/ports/transport/Http.js";
import { monotonicMillis } from "../../../services/runtime/MonotonicTime.js";
import { clearProblem, reportProblem } from "../../../services/runtime/ReportedProblems.js";
import { delayAfter, restartBackoff } from "../../../services/runtime/Retry.js";
import { type AgentPlace, type McpServerConfig, revealAll } from "../AgentConfig.js";
import { shortened } from "../documents.js";
import { agentError } from "../endpoint.js";

export interface McpServer {
  /** Nothing if the server cannot be reached. The operator is told. */
  readonly list: (host: AgentHost) => Effect.Effect<ReadonlyArray<Tool> | undefined, never, Scope.Scope>;
  /** Connects, and gives the call itself. That fails only if nobody knows whether the tool ran. */
  readonly prepare: (
    host: AgentHost,
    tool: string,
    input: Readonly<Record<string, unknown>>,
  ) => Effect.Effect<Effect.Effect<string, AgentError>, never, Scope.Scope>;
}

interface Connection {
  readonly client: Client;
  isAlive: boolean;
}

const START_TIMEOUT_MS = 30_000;
const LIST_TIMEOUT_MS = 10_000;
/** Even with every character escaped, this fits in a step's result. */
const MAX_RESULT_LENGTH = 40_000;
const STDERR_TAIL = 500;
const PROBLEM_LASTS_MS = 60 * 60 * 1000;

const textOf = ({ content = [], structuredContent, isError }: CallToolResult): string => {
  const parts = content.map((part) => {
    if (part.type === "text") return part.text;
    if (part.type === "resource")
      return "text" in part.resource ? part.resource.text : `[binary resource ${part.resource.uri}]`;
    return part.type === "resource_link" ? `[resource ${part.uri}]` : `[${part.type}, not shown]`;
  });
  const text = parts.join("\n") || JSON.stringify(structuredContent) || "Done, with no result.";
  return shortened(isError ? `Error: ${text}` : text, MAX_RESULT_LENGTH);
};

/** The connection was refused, or the request was turned away before any tool could run. */
const wasNotReceived = (error: unknown): boolean => {
  if (!Predicate.isObject(error)) return false;
  const { code, status, cause } = error as Readonly<Record<string, unknown>>;
  const isTurnedAway = typeof status === "number" && status >= 400 && status < 500 && status !== 408;
  return isTurnedAway || ["ECONNREFUSED", "ENOTFOUND", "NOT_CONNECTED"].includes(String(code)) || wasNotReceived(cause);
};

export const makeMcpServer = (
  name: string,
  config: McpServerConfig,
  place: AgentPlace,
  http: HttpService,
): McpServer => {
  const scrub = makeScrubber(config);
  const subject = { kind: `mcp_server ${place.name}.${name}` };
  let [failures, retryAt] = [0, 0];
  const isBackingOff = Effect.map(Effect.clock, (clock) => monotonicMillis(clock) < retryAt);

  const describe = (error: unknown): string => {
    const { message, cause } = error instanceof Error ? error : new Error(String(error));
    return scrub(cause instanceof Error ? `${message}: ${cause.message}` : message).slice(0, 300);
  };

  const open = Effect.gen(function* () {
    const connection = { client: new Client({ name: "waybill", version: "1" }), isAlive: true };
    const { client } = connection;
    let stderr = "";
    const proxy = config.url ? yield* http.libraryAgents?.() ?? Effect.succeed(undefined) : undefined;
    const requestInit = { headers: revealAll(config.headers), dispatcher: proxy?.dispatcher } as RequestInit;
    const transport = config.url
      ? new StreamableHTTPClientTransport(new URL(config.url), { requestInit })
      : new StdioClientTransport({
          command: config.command ?? "",
          args: [...config.args],
          env: revealAll(config.env),
          cwd: resolve(place.folder, config.cwd ?? "."),
          stderr: "pipe",
        });
    // What a server prints later may hold a call's arguments, so only a failure to start shows it.
    if (transport instanceof StdioClientTransport)
      transport.stderr?.on("data", (chunk: Buffer) => {
        stderr = (stderr + chunk).slice(-4 * STDERR_TAIL);
      });
    client.onclose = () => {
      connection.isAlive = false;
    };
    yield* Effect.addFinalizer(() => Effect.ignore(Effect.tryPromise(() => client.close())));
    yield* Effect.tryPromise({
      try: (signal) => client.connect(transport, { signal, timeout: START_TIMEOUT_MS }),
      catch: (error) =>
        agentError([describe(error), scrub(stderr).slice(-STDERR_TAIL).trim()].filter(Boolean).join(". ")),
    });
    return connection;
  });

  const resource: SharedResource<Connection, AgentError> = {
    name: `mcp ${place.name} ${name}`,
    version: fingerprint([config, place.folder]),
    open,
    isAlive: ({ isAlive }) => isAlive,
  };

  const listOnce = (connection: Connection): Effect.Effect<ReadonlyArray<Tool>, AgentError> =>
    Effect.tryPromise({
      try: async (signal) => (await connection.client.listTools(undefined, { signal, timeout: LIST_TIMEOUT_MS })).tools,
      catch: (error) => {
        connection.isAlive = false;
        return agentError(describe(error));
      },
    });

  const list: McpServer["list"] = Effect.fnUntraced(function* (host) {
    if (yield* isBackingOff) return undefined;
    // A connection that has been idle may have ended unnoticed, so a new one gets a second try.
    const listed = yield* host.use(resource).pipe(
      Effect.flatMap((connection) =>
        Effect.orElse(listOnce(connection), () => Effect.flatMap(host.use(resource), listOnce)),
      ),
      Effect.either,
    );
    if (Either.isRight(listed)) {
      if (failures > 0 || retryAt === 0) yield* clearProblem(host.values, subject);
      [failures, retryAt] = [0, -1];
      return listed.right;
    }
    const now = yield* Clock.currentTimeMillis;
    retryAt = monotonicMillis(yield* Effect.clock) + (yield* delayAfter(restartBackoff, ++failures));
    const summary = `The MCP server "${name}" of agent ${place.name} is unavailable`;
    const { message: cause } = listed.left;
    const remedy = `Check agents.${place.name}.mcpServers.${name}. It is tried again with the next turn`;
    yield* Effect.logError(`${summary}: ${cause}`);
    yield* reportProblem(host.values, { ...subject, summary, cause, remedy, at: now }, PROBLEM_LASTS_MS);
    return undefined;
  });

  const NOT_MADE = "Error: the call was not made, because the tool's server is unavailable.";

  const prepare: McpServer["prepare"] = Effect.fnUntraced(function* (host, tool, input) {
    const scope = yield* Effect.scope;
    const connect = Effect.option(Scope.extend(host.use(resource), scope));
    const callOn = (
      connection: Connection,
      otherwise: Effect.Effect<string, AgentError>,
    ): Effect.Effect<string, AgentError> =>
      Effect.tryPromise({
        try: (signal) =>
          connection.client.callTool({ name: tool, arguments: input }, { signal, timeout: config.timeout }),
        catch: (error) => error,
      }).pipe(
        Effect.matchEffect({
          onSuccess: (result) => Effect.succeed(textOf(result)),
          onFailure: (error) => {
            if (error instanceof ProtocolError)
              return Effect.succeed(shortened(`Error: ${scrub(error.message)}`, MAX_RESULT_LENGTH));
            if (!wasNotReceived(error))
              return new AgentError({ message: `${name}.${tool} gave no answer`, outcomeUnknown: true });
            connection.isAlive = false;
            return otherwise;
          },
        }),
      );
    const callOnNew = Effect.flatMap(connect, (next) =>
      next._tag === "Some" ? callOn(next.value, Effect.succeed(NOT_MADE)) : Effect.succeed(NOT_MADE),
    );
    // Connecting comes before the step is stored, so that a crash meanwhile leaves no doubt.
    const first = (yield* isBackingOff) ? undefined : yield* connect;
    return first?._tag === "Some" ? callOn(first.value, callOnNew) : Effect.succeed(NOT_MADE);
  });

  return { list, prepare };
};
