import { homedir } from "node:os";
import { resolve } from "node:path";
import * as Either from "effect/Either";
import * as Predicate from "effect/Predicate";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import { DEFAULT_RETENTION_MS } from "../../domain/Limits.js";
import { AlertSettings, McpSettings, ScheduleSettings } from "../../domain/settings/AutomationSettings.js";
import { CallbackSettings } from "../../domain/settings/CallbackSettings.js";
import { NotifySettings } from "../../domain/settings/NotifySettings.js";
import { Choice, Flag, Int, List, Secret, Text, TimeLimit, withDefault } from "../../domain/settings/Setting.js";
import { RouteRule } from "../../domain/settings/Settings.js";
import { TranscribeSettings } from "../../domain/settings/TranscribeSettings.js";
import type { AccountInput } from "./AccountInput.js";
import { type ConfigError, configError, decodeSection } from "./decode.js";
import type { AgentInput } from "./ResolveConfig.js";
import { SlackAppConfig } from "./SlackAppConfig.js";

const { optional } = Schema;

/** Clients do not agree on the bytes of any other character in a header. */
export const ApiToken = Secret.pipe(
  Schema.filter((token) => /^[ -~]+$/.test(Redacted.value(token)), {
    message: () => "expected one line of ASCII characters",
  }),
);

/** Decodes to "" or to a path with one leading slash and no trailing one. */
const BasePath = Schema.transform(
  Text.pipe(
    Schema.filter((path) => /^\/?([\w~-][\w.~-]*(\/|$))*$/.test(path), {
      message: () => "expected a path such as /waybill, of letters, digits, _ and -",
    }),
  ),
  Schema.String,
  { decode: (path) => `/${path.replace(/^\//, "")}`.replace(/\/$/, ""), encode: (path) => path || "/" },
);

const HttpConfig = Schema.Struct({
  host: withDefault(Text, "127.0.0.1"),
  /** 0 takes any free port. */
  port: withDefault(Int(0, 65_535), 8642),
  /** Left out, one is made and kept in `data`. */
  token: optional(ApiToken),
  /** The prefix of the API, the hooks and the pages. */
  basePath: withDefault(BasePath, ""),
  /** For the library. Left out, it is false if `basePath` is given with no `host` or `port`. */
  listen: optional(Flag),
});
export type HttpConfig = typeof HttpConfig.Type;

export const DEFAULT_HTTP: HttpConfig = HttpConfig.make();

/** This node's address, which no other node may share. */
const ClusterConfig = Schema.Struct({
  host: withDefault(Text, "127.0.0.1"),
  port: withDefault(Int(1, 65_535), 34_431),
});
export type ClusterConfig = typeof ClusterConfig.Type;

export const addressOf = ({ host, port }: ClusterConfig): string => `${host}:${port}`;

const PostgresUrl = Secret.pipe(
  Schema.filter((url) => /^postgres(ql)?:\/\//i.test(Redacted.value(url)), {
    message: () => "expected an address that starts with postgres://. Leave it out for SQLite",
  }),
);

/** Each entry has a Schema of its own, which its `type` or `channel` picks. */
const Named = Schema.Record({ key: Schema.String, value: Schema.Unknown });

export const GatewayConfig = Schema.Struct({
  $schema: optional(Schema.String),
  data: withDefault(Text, "./.waybill"),
  database: optional(PostgresUrl),
  cluster: optional(ClusterConfig),
  http: optional(HttpConfig),
  log: withDefault(Schema.Struct({ level: withDefault(Choice("debug", "info", "warn", "error"), "info") }), {
    level: "info",
  }),
  retention: withDefault(TimeLimit, DEFAULT_RETENTION_MS),
  alerts: optional(AlertSettings),
  agents: withDefault(Named, {}),
  /** Left out, there is one: the local chat. */
  accounts: withDefault(Named, { local: { channel: "qa", dm: "open", allowFrom: "you", cards: true } }),
  slackApps: withDefault(Schema.Record({ key: Schema.String, value: SlackAppConfig }), {}),
  routes: withDefault(List(RouteRule), []),
  schedules: withDefault(Schema.Record({ key: Schema.String, value: ScheduleSettings }), {}),
  mcp: optional(McpSettings),
  notify: withDefault(Schema.Record({ key: Schema.String, value: NotifySettings }), {}),
  callbacks: withDefault(Schema.Record({ key: Schema.String, value: CallbackSettings }), {}),
  transcribe: optional(TranscribeSettings),
});

/** A config file's keys, in code. A channel or an agent may also be given as itself. */
export type GatewayOptions = Omit<typeof GatewayConfig.Encoded, "accounts" | "agents"> & {
  readonly accounts?: Readonly<Record<string, AccountInput>>;
  readonly agents?: Readonly<Record<string, AgentInput>>;
};

/** `data` is absolute here. `folder` is where relative paths and third-party channels are sought. */
export type Config = typeof GatewayConfig.Type & {
  readonly folder: string;
  readonly file?: string;
  readonly namesAccounts: boolean;
  /** Whether the library opens a port. */
  readonly listens: boolean;
};

const checkCluster = (config: typeof GatewayConfig.Type): Either.Either<typeof config, ConfigError> => {
  if (config.cluster === undefined) return Either.right(config);
  if (config.database === undefined) return Either.left(configError(["database"], "is required with `cluster`"));
  return config.http?.token === undefined
    ? Either.left(configError(["http", "token"], "is required with `cluster`, so that every node takes the same one"))
    : Either.right(config);
};

const isOnlyMounted = ({ basePath, host, port }: GatewayOptions["http"] = {}): boolean =>
  basePath !== undefined && host === undefined && port === undefined;

export const decodeConfig = (input: unknown, folder: string): Either.Either<Config, ConfigError> =>
  Either.map(Either.flatMap(decodeSection(GatewayConfig, input, []), checkCluster), (config) => ({
    ...config,
    folder,
    listens: config.http !== undefined && (config.http.listen ?? !isOnlyMounted((input as GatewayOptions).http)),
    namesAccounts: Predicate.hasProperty(input, "accounts"),
    data: resolve(folder, config.data.replace(/^~(?=$|[/\\])/, homedir)),
  }));
