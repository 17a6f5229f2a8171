// What `doctor` can tell from the config alone, with no store and no account.
import { createServer } from "node:net";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Predicate from "effect/Predicate";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import type { Check } from "../../domain/admin/Results.js";
import { AgentConfig, revealHeaders } from "../../layers/agents/AgentConfig.js";
import { type Config, DEFAULT_HTTP } from "../../layers/config/Config.js";
import { Http, type HttpRequest } from "../../services/ports/transport/Http.js";

const ANSWER_WITHIN_MS = 5000;

/** For a gateway that is not running: would it get its port? */
export const checkPort = ({ http: { host, port } = DEFAULT_HTTP }: Config): Effect.Effect<ReadonlyArray<Check>> =>
  Effect.async((resume) => {
    const server = createServer();
    const remedy = "Stop what listens there, or change http.host or http.port";
    server.once("error", ({ message }) =>
      resume(Effect.succeed([{ subject: "http", result: "failed", message, remedy }])),
    );
    server.listen({ host, port }, () => server.close(() => resume(Effect.succeed([]))));
  });

/** A request that starts no turn, and so costs nothing. */
const probeOf = (agent: AgentConfig): HttpRequest | undefined => {
  if (agent.type === "echo" || agent.type === "acp") return undefined;
  if (agent.type === "http") return { method: "GET", url: agent.url };
  const url = new URL(agent.baseUrl);
  url.pathname = url.pathname.replace(/(?:\/chat\/completions)?\/?$/, "/models");
  return {
    method: "GET",
    url: url.href,
    headers: {
      ...(agent.apiKey && { authorization: `Bearer ${Redacted.value(agent.apiKey)}` }),
      ...revealHeaders(agent.headers),
    },
  };
};

const checkAgent = ([name, keys]: [string, unknown]): Effect.Effect<ReadonlyArray<Check>, never, Http> => {
  const given = Predicate.isRecord(keys) ? { ...keys, type: String(keys.type).trim().toLowerCase() } : keys;
  const agent = Option.getOrUndefined(Schema.decodeUnknownOption(AgentConfig)(given));
  const probe = agent && probeOf(agent);
  if (probe === undefined) return Effect.succeed([]);
  const subject = `agent ${name}`;
  return Effect.match(
    Effect.flatMap(Http, (http) => http.request({ ...probe, timeoutMs: ANSWER_WITHIN_MS })),
    {
      onFailure: ({ message }) => [
        { subject, result: "failed", message, remedy: `Start its server, or check its address under agents.${name}` },
      ],
      // A key may be good for turns and not for the list of models.
      onSuccess: ({ status }) =>
        agent?.type === "openai" && status === 401
          ? [{ subject, result: "warning", message: "Its server answered 401", remedy: `Check agents.${name}.apiKey` }]
          : [{ subject, result: "ok", message: "Its server answers" }],
    },
  );
};

export const checkAgents = ({ agents }: Config): Effect.Effect<ReadonlyArray<Check>, never, Http> =>
  Effect.map(Effect.forEach(Object.entries(agents), checkAgent, { concurrency: 16 }), (checks) => checks.flat());
