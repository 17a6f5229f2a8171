// An account that is added, used and then erased whole, either while it is configured or after its removal.
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import { StoredAccounts } from "../src/services/account/StoredAccounts.js";
import { Outbox } from "../src/services/outbound/Outbox.js";
import type { SimulatedAccount } from "./Account.js";
import { ERASED_GUESTS, eraseNow, tablesThatHold } from "./Erasures.js";
import { SECRET } from "./Platform.js";
import { offerAsBuiltIn } from "./RuntimeAccount.js";
import { GUEST_ROLE, guestWrites, type Scenario, untilAnswered } from "./Scenario.js";

export const ERASED_ACCOUNT = "former";

const TEXT = "words of a former account";
const GUEST = `${ERASED_GUESTS}-of-former`;

/** It needs the stored accounts that `makeRuntimeAccount` starts. */
export const makeAccountErasure = (account: SimulatedAccount): Scenario => {
  const { id, world, feed } = account;
  const { random, note, violate } = world;
  const channel = { ...account.channel, id: `${account.channel.id}-${id}` };
  const keys = { channel: channel.id, token: SECRET, dm: "allowlist", allowFrom: [`role:${GUEST_ROLE}`] };
  const stored = Effect.map(Effect.context<never>(), (context) => Context.unsafeGet(context, StoredAccounts));
  const add = Effect.flatMap(stored, ({ put }) => put(id, { ...keys, ...world.setup.settings }, { check: false }));
  const send = Effect.flatMap(Outbox, (outbox) =>
    outbox.submit({ account: id, to: { kind: "direct", id: GUEST }, text: TEXT, idempotencyKey: "former" }),
  );
  // An earlier request, whose answer was lost, may have done these two.
  const remove = Effect.flatMap(stored, ({ remove }) => Effect.catchTag(remove(id), "NotFound", () => Effect.void));
  const erase = Effect.catchTag(eraseNow({ account: id, all: true }), "NotFound", () => Effect.void);
  let hasBegun = false;

  const lifeCycle: Scenario["act"] = Effect.fnUntraced(function* (gateway) {
    yield* untilAnswered(world, gateway, add);
    guestWrites(account, GUEST, { id: "first", text: TEXT });
    yield* untilAnswered(world, gateway, send);
    // A message that is first stored after the erasure is rightly kept.
    while (feed.unacknowledged().length > 0) yield* Effect.sleep(200);
    yield* Effect.sleep(random.oneOf([0, 200, 2000]));
    const isRemovedFirst = random.happens(0.5);
    if (isRemovedFirst) yield* untilAnswered(world, gateway, remove);
    yield* untilAnswered(world, gateway, erase);
    note(`the whole account is erased ${isRemovedFirst ? "after its removal" : "while it runs"}`);
    if (!isRemovedFirst) yield* untilAnswered(world, gateway, remove);
  });

  return {
    chance: 0.04,
    act: (gateway) =>
      Effect.suspend(() => {
        if (hasBegun) return Effect.void;
        hasBegun = true;
        return world.awaited("an account's erasure", lifeCycle(gateway));
      }),
    start: (wiring) => {
      offerAsBuiltIn(channel, wiring);
      return Effect.succeed(Context.empty());
    },
    judge: (_, gateway) =>
      Effect.map(Effect.orDie(gateway.run(tablesThatHold(TEXT))), (tables) => {
        if (tables.length > 0) violate("erased text kept", `in ${tables}`);
      }),
  };
};
