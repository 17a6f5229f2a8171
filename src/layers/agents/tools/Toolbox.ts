// The tools of one turn: what the model is offered, who is asked before a call, and what the model is told of it.

import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Predicate from "effect/Predicate";
import type * as Scope from "effect/Scope";
import type { AgentError } from "../../../domain/turn/AgentEvent.js";
import type { Turn } from "../../../services/ports/Agent.js";
import type { AgentHost } from "../../../services/ports/AgentHost.js";
import type { HttpService } from "../../../services/ports/transport/Http.js";
import type { AgentPlace, OpenAiConfig } from "../AgentConfig.js";
import { parseJson } from "../endpoint.js";
import type { ToolCall } from "../openai/completion.js";
import { describeCall } from "./describeCall.js";
import type { McpServer } from "./McpServer.js";

export interface ToolDefinition {
  readonly name: string;
  readonly description?: string;
  readonly parameters: object;
}

/** How a call is made. It is stored with the call, so that a rerun needs no server to replay it. */
interface Route {
  readonly server: string;
  readonly tool: string;
  readonly asks: boolean;
  readonly idempotent: boolean;
}

/** With a `problem`, the call is not made, and the model is told that instead. */
export type PlannedCall = ToolCall & { readonly route?: Route; readonly problem?: string };

export interface Toolbox {
  readonly offer: { readonly tools: ReadonlyArray<ToolDefinition>; readonly notes: ReadonlyArray<string> };
  readonly plan: (call: ToolCall) => PlannedCall;
  /** Gives what the model is told. */
  readonly call: (call: PlannedCall) => Effect.Effect<string, AgentError, Scope.Scope>;
  readonly hasHandedOff: () => boolean;
}

const MAX_ARGUMENTS_LENGTH = 100_000;
/** A person approves all of the arguments, so all must be shown. */
const MAX_APPROVED_LENGTH = 12_000;
const MAX_NAME_LENGTH = 64;

const HANDOFF: ToolDefinition = {
  name: "handoff",
  description:
    "Hand this conversation to a member of staff, when the person asks for one or you cannot help. It ends your answer.",
  parameters: { type: "object", properties: { reason: { type: "string", description: "What staff should know" } } },
};

const UNKNOWN =
  "Error: the outcome of this call is unknown. It may or may not have taken effect. Do not repeat it. " +
  "The operator has been told. Check with another tool if one can, or say that a person will have to check.";

/** JSON.parse rounds such a number, so the tool would get another id than the model gave. */
const hasLongInteger = (json: string): boolean =>
  Array.from(json.matchAll(/"(?:[^"\\]|\\.)*"|[\d.eE+-]+/g)).some(
    ([token]) => /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)),
  );

const modelName = (name: string): string => name.replace(/[^\w-]/g, "_").slice(0, MAX_NAME_LENGTH);

const makeToolbox = Effect.fnUntraced(function* (
  servers: ReadonlyMap<string, McpServer>,
  autoApprove: ReadonlyArray<string>,
  turn: Turn,
  host: AgentHost,
): Effect.fn.Return<Toolbox, never, Scope.Scope> {
  const tools: Array<ToolDefinition> = host.settings.staff ? [HANDOFF] : [];
  const notes: Array<string> = [];
  const routes = new Map<string, Route>();
  const inDoubt = new Set<string>();
  let handedOff = false;

  const listings = yield* Effect.forEach(
    servers,
    ([name, server]) => Effect.map(server.list(host), (listed) => [name, listed] as const),
    { concurrency: "unbounded" },
  );
  for (const [server, listed] of listings) {
    if (listed === undefined)
      notes.push(`The tools of "${server}" are unavailable just now. Say so if they are needed.`);
    for (const { name: tool, description, inputSchema, annotations } of listed ?? []) {
      const name = [modelName(tool), modelName(`${server}_${tool}`)].find(
        (free) => !tools.some((other) => other.name === free),
      );
      if (name === undefined) continue;
      const readOnly = annotations?.readOnlyHint === true;
      const asks = !readOnly && !autoApprove.includes(tool) && !autoApprove.includes(`${server}.${tool}`);
      routes.set(name, { server, tool, asks, idempotent: readOnly || annotations?.idempotentHint === true });
      // Gemini refuses `$schema`, and OpenAI an object without `properties`.
      tools.push({ name, description, parameters: { properties: {}, ...inputSchema, $schema: undefined } });
    }
  }

  const plan: Toolbox["plan"] = (call) => {
    const given = call.arguments.trim() || "{}";
    const input = given.length > MAX_ARGUMENTS_LENGTH ? undefined : Either.getOrUndefined(parseJson(given));
    // Servers refuse a history that holds a malformed call, so it goes back to them repaired.
    const repaired = {
      ...call,
      name: modelName(call.name) || "unnamed",
      arguments: Predicate.isRecord(input) ? given : "{}",
    };
    if (!tools.some(({ name }) => name === call.name))
      return {
        ...repaired,
        problem: `there is no such tool. The tools are: ${tools.map(({ name }) => name).join(", ") || "none"}`,
      };
    if (!Predicate.isRecord(input))
      return {
        ...repaired,
        problem: `its arguments must be one JSON object, of up to ${MAX_ARGUMENTS_LENGTH} characters`,
      };
    if (hasLongInteger(given))
      return { ...repaired, problem: "a number beyond 2^53 would lose digits. Give it as a string" };
    const route = routes.get(call.name);
    if (route?.asks && given.length > MAX_APPROVED_LENGTH)
      return {
        ...repaired,
        problem: `a person must read its arguments, so they may be up to ${MAX_APPROVED_LENGTH} characters`,
      };
    return { ...repaired, route };
  };

  const call: Toolbox["call"] = Effect.fnUntraced(function* ({ route, problem, arguments: given }) {
    if (problem !== undefined) return `Error: the call was not made, because ${problem}.`;
    const input: Readonly<Record<string, unknown>> = JSON.parse(given);
    if (route === undefined) {
      handedOff = true;
      yield* host.output.emit({ type: "handoff", reason: typeof input.reason === "string" ? input.reason : undefined });
      return "Handed off.";
    }
    const { tool, asks, idempotent } = route;
    const identity = JSON.stringify([route.server, tool, Object.entries(input).sort()]);
    if (inDoubt.has(identity)) return UNKNOWN;
    if (asks) {
      const { approved, status } = yield* turn.ask({
        kind: "approval",
        text: describeCall(host.settings, tool, input),
      });
      if (!approved)
        return `The call was not made, because ${status === "answered" ? "a person denied it" : "nobody approved it in time"}.`;
    }
    yield* host.output.emit({ type: "progress", text: tool });
    const server = servers.get(route.server);
    const work = server
      ? yield* server.prepare(host, tool, input)
      : Effect.succeed("Error: the call was not made, because its server has been removed.");
    return yield* Effect.catchIf(
      turn.step(`${route.server}.${tool}`.slice(0, 200), work, { input, idempotent }),
      ({ outcomeUnknown }) => outcomeUnknown === true,
      () => Effect.sync(() => (idempotent ? "Error: the tool gave no answer." : inDoubt.add(identity) && UNKNOWN)),
    );
  });

  return { offer: { tools, notes }, plan, call, hasHandedOff: () => handedOff };
});

/** The MCP client is loaded only for an agent that has servers. */
export const makeToolboxes = (
  { mcpServers = {}, autoApprove }: OpenAiConfig,
  place: AgentPlace,
  http: HttpService,
): ((turn: Turn, host: AgentHost) => Effect.Effect<Toolbox, never, Scope.Scope>) => {
  const configs = Object.entries(mcpServers);
  if (configs.length === 0) return (turn, host) => makeToolbox(new Map(), autoApprove, turn, host);
  const servers = import("./McpServer.js").then(
    ({ makeMcpServer }) => new Map(configs.map(([name, config]) => [name, makeMcpServer(name, config, place, http)])),
  );
  return (turn, host) =>
    Effect.flatMap(
      Effect.promise(() => servers),
      (loaded) => makeToolbox(loaded, autoApprove, turn, host),
    );
};
