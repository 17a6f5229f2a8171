// An operator who adds an account at run time, removes it while it has work, and later gives its name to another login.
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { makeStoredAccounts } from "../src/layers/accounts/StoredAccountsLayer.js";
import { BUILT_IN_CHANNELS } from "../src/layers/config/Channels.js";
import { type Config, GatewayConfig } from "../src/layers/config/Config.js";
import { ConfigService } from "../src/layers/config/ConfigService.js";
import { keyFromText, seal, unseal } from "../src/layers/secrets/Cipher.js";
import { notSent } from "../src/sdk/index.js";
import { Accounts } from "../src/services/account/Accounts.js";
import { StoredAccounts } from "../src/services/account/StoredAccounts.js";
import type { AnyChannel } from "../src/services/ports/Channel.js";
import { Secrets } from "../src/services/ports/Secrets.js";
import { type Wiring, wiredChannel } from "../src/testing/Faults.js";
import type { TestGateway } from "../src/testing/Gateway.js";
import type { SimulatedAccount } from "./Account.js";
import type { OnLogin } from "./Channel.js";
import { SECRET } from "./Platform.js";
import { type Scenario, untilAnswered } from "./Scenario.js";
import { CHATS, type World } from "./World.js";

export const RUNTIME_ACCOUNT = "tenant";

const KEY = keyFromText("the key of every simulated gateway");
export const ENCRYPTION = Context.make(Secrets, {
  check: Effect.void,
  encrypt: (at, value) => Effect.sync(() => seal(KEY, at, value)),
  decrypt: (at, sealed) => Effect.orDie(unseal(KEY, at, sealed)),
});

const CONFIG: Config = { ...Schema.decodeSync(GatewayConfig)({}), folder: ".", namesAccounts: false, listens: false };
/** `Effect.never` sets a real timer, which would keep a killed gateway in memory. */
export const NEVER = Effect.async<never>(() => {});
const withConfig = Effect.provideService(ConfigService, {
  config: () => CONFIG,
  replaced: () => NEVER,
  running: true,
  reload: NEVER,
});

/** Only a built-in channel can be added at run time. */
const builtIn = BUILT_IN_CHANNELS as Map<string, () => Promise<{ readonly default: AnyChannel }>>;

export const offerAsBuiltIn = (channel: AnyChannel, wiring: Wiring): void => {
  builtIn.set(channel.id, async () => ({ default: wiredChannel(channel, wiring) }));
};

/** The channel stores a session at its first login, as one with rotating tokens does. */
export const keepingSession =
  ({ violate }: World): OnLogin =>
  ({ loginState }, server) =>
    Effect.flatMap(loginState.get("session", Schema.Number), (stored) => {
      if (stored === undefined) return loginState.set("session", server);
      if (stored !== server) violate("login inherited", `server ${server} got the session of server ${stored}`);
      return Effect.void;
    }).pipe(Effect.mapError(({ message }) => notSent("transient", message)));

export const makeRuntimeAccount = ({ id, world, platform, traffic, channel }: SimulatedAccount): Scenario => {
  const { random, note, violate } = world;
  let hasBegun = false;
  const stored = Effect.map(Effect.context<never>(), (context) => Context.unsafeGet(context, StoredAccounts));
  const isKnown = Effect.flatMap(Accounts, (accounts) => Effect.map(accounts.load(id), Boolean));

  const add = (gateway: TestGateway, server: number): Effect.Effect<void> => {
    const keys = { channel: channel.id, token: SECRET, server, dm: "allowlist", allowFrom: ["ann", "bob"] };
    const put = Effect.flatMap(stored, ({ put }) => put(id, { ...keys, ...world.setup.settings }, { check: false }));
    return Effect.map(untilAnswered(world, gateway, put), () => void note(`the account is added for server ${server}`));
  };

  const remove = Effect.flatMap(stored, ({ remove }) =>
    // An earlier request, whose answer was lost, has removed it.
    Effect.catchTag(remove(id), "NotFound", () => Effect.void),
  );

  const lifeCycle: Scenario["act"] = Effect.fnUntraced(function* (gateway) {
    yield* add(gateway, 1);
    for (let left = 2; left > 0; left--) {
      const earlier = world.expectedMessages.length;
      traffic.write(random.oneOf(CHATS));
      // The removal has no grace period, so it is a fault that may leave these answers held.
      for (const expected of world.expectedMessages.slice(earlier)) expected.afterFaults = false;
      yield* Effect.sleep(random.between(0, 2000));
    }
    // An account that could not be built is an error here, and not an unknown one.
    if (!(yield* gateway.call(isKnown).pipe(Effect.catchAllCause(() => Effect.succeed(true)))))
      violate("added account lost", id);

    platform.conditions.restarting = true;
    platform.noteGatewayFault();
    yield* untilAnswered(world, gateway, remove);
    platform.conditions.restarting = false;
    note("the account is removed");
    const requests = platform.requests.length;
    do yield* Effect.sleep(2000);
    while (world.injectingFaults);
    if ((yield* untilAnswered(world, gateway, isKnown)) || platform.requests.length > requests)
      violate("removed account went on", id);
    yield* add(gateway, 2);
  });

  return {
    chance: 0.05,
    act: (gateway) =>
      Effect.suspend(() => {
        if (hasBegun) return Effect.void;
        hasBegun = true;
        return world.awaited("an account's removal and return", lifeCycle(gateway));
      }),
    start: (wiring) => {
      offerAsBuiltIn(channel, wiring);
      return withConfig(Effect.map(makeStoredAccounts(true), (accounts) => Context.make(StoredAccounts, accounts)));
    },
  };
};
