import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Option from "effect/Option";
import * as Predicate from "effect/Predicate";
import * as Record from "effect/Record";
import * as Schema from "effect/Schema";
import { MAX_PROBLEMS, suggestion } from "../../domain/Problems.js";
import { ACCOUNT_NAME, ACCOUNT_NAME_EXPECTED } from "../../domain/settings/AccountName.js";
import type { ScheduleSettings } from "../../domain/settings/AutomationSettings.js";
import type { CallbackSettings } from "../../domain/settings/CallbackSettings.js";
import type { NotifySettings } from "../../domain/settings/NotifySettings.js";
import { Choice } from "../../domain/settings/Setting.js";
import { AccountSettings, type RouteRule } from "../../domain/settings/Settings.js";
import type { TranscribeSettings } from "../../domain/settings/TranscribeSettings.js";
import type { AccountSpec, RuntimeConfig } from "../../services/account/RuntimeConfig.js";
import { Agent, type AgentService } from "../../services/ports/Agent.js";
import { Http } from "../../services/ports/transport/Http.js";
import { type AgentConfig, agentConfigs } from "../agents/AgentConfig.js";
import { makeAgent } from "../agents/index.js";
import { type Addressing, addressesIn, checkingAddresses } from "./Addresses.js";
import { loadChannel } from "./Channels.js";
import { ConfigError, configError, decodeSection } from "./decode.js";
import { type SlackAppConfig, withAppKeys } from "./SlackAppConfig.js";

export type AgentInput = typeof AgentConfig.Encoded | AgentService;

interface RuntimeConfigInput extends Addressing {
  readonly accounts: Readonly<Record<string, unknown>>;
  readonly agents: Readonly<Record<string, unknown>>;
  readonly routes: ReadonlyArray<RouteRule>;
  readonly slackApps?: Readonly<Record<string, SlackAppConfig>>;
  readonly callbacks?: Readonly<Record<string, CallbackSettings>>;
  readonly transcribe?: TranscribeSettings;
}

const SETTING_KEYS = Object.keys(AccountSettings.fields);
const AgentType = Schema.Struct({ type: Choice("echo", "openai", "http", "acp") });

/** Reports the problems of many accounts together, so that fixing a file does not take one start for each. */
const allOf = Effect.fnUntraced(function* <A, R>(
  effects: ReadonlyArray<Effect.Effect<A, ConfigError, R>>,
): Effect.fn.Return<ReadonlyArray<A>, ConfigError, R> {
  const found: Array<A> = [];
  const problems: Array<string> = [];
  for (const effect of effects) {
    const result = yield* Effect.either(effect);
    if (Either.isRight(result)) found.push(result.right);
    else if (problems.push(result.left.message) === MAX_PROBLEMS) break;
  }
  return problems.length === 0 ? found : yield* new ConfigError({ message: problems.join("\n") });
});

export const accountOf = Effect.fnUntraced(function* (
  id: string,
  input: unknown,
  folder: string,
  at: ReadonlyArray<string> = ["accounts", id],
): Effect.fn.Return<AccountSpec, ConfigError> {
  if (!ACCOUNT_NAME.test(id)) return yield* configError(at, ACCOUNT_NAME_EXPECTED);
  if (!Predicate.isRecord(input)) return yield* configError(at, "expected keys with values, such as channel");
  const { channel: given, ...keys } = input;
  const channel = yield* loadChannel(given, folder, [...at, "channel"]);
  const [own, shared] = Record.partition(keys, (_, key) => SETTING_KEYS.includes(key));
  const config = decodeSection<unknown, unknown>(channel.config, own, at, SETTING_KEYS);
  const settings = decodeSection(AccountSettings, shared, at);
  yield* allOf([config, settings]);
  return { id, channel, config: yield* config, settings: yield* settings };
});

const isAgent = (input: unknown): input is AgentService => Predicate.isRecord(input) && typeof input.run === "function";

const agentOf = Effect.fnUntraced(function* (
  name: string,
  input: unknown,
  folder: string,
): Effect.fn.Return<readonly [string, AgentService], ConfigError, Http> {
  if (isAgent(input)) return [name, input];
  const at = ["agents", name];
  const keys = Predicate.isRecord(input) ? input : {};
  const { type } = yield* decodeSection(
    AgentType,
    Record.filter(keys, (_, key) => key === "type"),
    at,
  );
  const schema = agentConfigs[type] as Schema.Schema.AnyNoContext as Schema.Schema<AgentConfig, unknown>;
  return [name, yield* makeAgent(yield* decodeSection(schema, { ...keys, type }, at), { name, folder })];
});

/** Checks that a key names one of the things that the config defines. */
export const mustName = (
  what: string,
  known: ReadonlySet<string>,
  name: string | undefined,
  at: ReadonlyArray<PropertyKey>,
): Effect.Effect<void, ConfigError> =>
  name === undefined || known.has(name)
    ? Effect.void
    : Effect.suspend(() => configError(at, `there is no ${what} "${name}". ${suggestion(name, [...known])}`));

/** Checks the keys for its workspaces' accounts now, so that the first installation does not fail on them. */
const checkSlackApp = Effect.fnUntraced(function* (
  name: string,
  app: SlackAppConfig,
  agentNames: ReadonlySet<string>,
): Effect.fn.Return<void, ConfigError> {
  if (!/^\w[\w-]{0,39}$/.test(name))
    return yield* configError(["slackApps", name], "expected a name of up to 40 ASCII letters, digits, _ or -");
  const at = ["slackApps", name, "account"];
  const given = withAppKeys({ ...app, account: {} }, { token: "-", refreshToken: "-", appToken: "-" });
  const taken = Object.keys(app.account).find((key) => key in given);
  if (taken) return yield* configError([...at, taken], "comes from the app or its installation. Leave it out");
  const { settings } = yield* accountOf(name, withAppKeys(app, { token: "-" }), "", at);
  yield* mustName("agent", agentNames, settings.agent, [...at, "agent"]);
});

const checkSchedule = (name: string, settings: ScheduleSettings): Effect.Effect<void, ConfigError> =>
  Effect.flatMap(
    Effect.promise(() => import("./Schedules.js")),
    ({ scheduleOf }) => scheduleOf(name, settings),
  );

/** These names go into paths, as an account's does. */
const checkName = (section: string, name: string): Effect.Effect<void, ConfigError> =>
  ACCOUNT_NAME.test(name)
    ? Effect.void
    : configError([section, name], "expected a name of up to 64 letters, digits, _ or -");

const checkEndpoint = Effect.fnUntraced(function* (
  name: string,
  settings: NotifySettings,
): Effect.fn.Return<void, ConfigError> {
  yield* checkName("notify", name);
  const problem = (yield* Effect.promise(() => import("../notify/Check.js"))).endpointProblem(settings);
  if (problem) return yield* configError(["notify", name, problem[0]], problem[1]);
});

/** With no agents configured, `main` is the `Agent` service if one is provided, and otherwise it echoes. */
export const resolveRuntimeConfig = Effect.fnUntraced(function* (
  input: RuntimeConfigInput,
  folder: string,
): Effect.fn.Return<RuntimeConfig, ConfigError, Http> {
  const provided = Option.getOrUndefined(yield* Effect.serviceOption(Agent));
  const main = provided ?? (Object.keys(input.agents).length === 0 ? { type: "echo" } : undefined);
  const named = Object.entries(main ? { main, ...input.agents } : input.agents);
  const agents = new Map(yield* allOf(named.map(([name, agent]) => agentOf(name, agent, folder))));
  const accounts = yield* allOf(Object.entries(input.accounts).map(([id, keys]) => accountOf(id, keys, folder)));
  const staffChats = accounts.flatMap(({ id, settings: { staff } }) =>
    staff
      ? [{ account: staff.account ?? id, to: staff.to, threadId: staff.threadId, at: ["accounts", id, "staff"] }]
      : [],
  );
  const addresses = [...addressesIn(input), ...staffChats];
  const [agentNames, accountNames] = [new Set(agents.keys()), new Set(Object.keys(input.accounts))];
  yield* allOf([
    ...accounts.map(({ id, settings }) => mustName("agent", agentNames, settings.agent, ["accounts", id, "agent"])),
    ...addresses.map(({ account, at }) => mustName("account", accountNames, account, [...at, "account"])),
    ...Object.entries(input.schedules ?? {}).flatMap(([name, settings]) => [
      checkSchedule(name, settings),
      mustName("agent", agentNames, settings.agent, ["schedules", name, "agent"]),
    ]),
    ...Object.entries(input.notify ?? {}).map(([name, settings]) => checkEndpoint(name, settings)),
    ...Object.keys(input.callbacks ?? {}).map((name) => checkName("callbacks", name)),
    ...Object.entries(input.slackApps ?? {}).map(([name, app]) => checkSlackApp(name, app, agentNames)),
    ...input.routes.flatMap(({ agent, account }, index) => [
      mustName("agent", agentNames, agent, ["routes", index, "agent"]),
      mustName("account", accountNames, account, ["routes", index, "account"]),
    ]),
  ]);
  const transcriber =
    input.transcribe &&
    (yield* Effect.promise(() => import("../agents/transcriber.js"))).openAiTranscriber(input.transcribe, yield* Http);
  return {
    transcriber,
    accounts: accounts.map((account) => checkingAddresses(account, addresses)),
    agents,
    routes: input.routes,
  };
});
