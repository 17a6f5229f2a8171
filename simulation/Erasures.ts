// People who write and are then erased, often while their turns run. None of their words may stay in the store.
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import type { Erase } from "../src/domain/admin/Erase.js";
import type { AgentEvent } from "../src/domain/turn/AgentEvent.js";
import { withAdminServices } from "../src/layers/admin/AdminServices.js";
import { eraseFromSql } from "../src/layers/admin/erase/SqlEraser.js";
import { Database } from "../src/layers/storage/Database.js";
import type { AdminServices } from "../src/services/admin/AdminContext.js";
import { Eraser, erase } from "../src/services/admin/Erase.js";
import type { SimulatedAccount } from "./Account.js";
import { guestWrites, type Scenario, untilAnswered } from "./Scenario.js";

export const ERASED_GUESTS = "leaver";
const GROUP = { kind: "group", id: `${ERASED_GUESTS}s` } as const;

/** An erasure cancels and deletes what is under way in these chats, so the other rules do not apply to them. */
export const isErasedChat = (chat: string | undefined): boolean => chat?.startsWith(ERASED_GUESTS) === true;

export const eraseNow = Effect.fnUntraced(function* (request: Erase) {
  const database = yield* Database;
  const services = yield* withAdminServices(yield* Effect.context<AdminServices>());
  // The gateway's own `Eraser` loads its code first, and the test clock would not wait for that.
  const loaded = Context.add(services, Eraser, (erasure) => eraseFromSql(database, erasure));
  return yield* Effect.provide(erase(request), loaded);
});

export const tablesThatHold = Effect.fnUntraced(function* (text: string) {
  const { execute } = yield* Database;
  const tables = yield* execute("SELECT name FROM sqlite_master WHERE type = 'table'");
  return yield* Effect.filter(
    tables.map(({ name }) => String(name)),
    (table) => Effect.map(execute(`SELECT * FROM ${table}`), (rows) => JSON.stringify(rows).includes(text)),
  );
});

export const makeErasures = (account: SimulatedAccount): Scenario => {
  const { id, world, feed } = account;
  const { random, note, violate } = world;
  let count = 0;

  const writeAndErase: Scenario["act"] = Effect.fnUntraced(function* (gateway) {
    const guest = `${ERASED_GUESTS}${count++}`;
    const text = `private words of ${guest}`;
    const write = (): void => {
      guestWrites(account, guest, { id: `direct${guest.slice(ERASED_GUESTS.length)}`, text });
      guestWrites(account, guest, { id: `group${guest.slice(ERASED_GUESTS.length)}`, text, target: GROUP });
    };
    write();
    // A message that is first stored after the erasure is rightly kept.
    while (feed.unacknowledged().some((event) => "message" in event && event.message.sender.id === guest))
      yield* Effect.sleep(200);
    yield* Effect.sleep(random.oneOf([0, 200, 400, 3000]));
    yield* untilAnswered(world, gateway, eraseNow({ account: id, sender: guest }));
    note(`${guest} is erased`);
    if (random.happens(0.5)) write();
  });

  return {
    chance: 0.03,
    act: (gateway) => world.awaited("an erasure", writeAndErase(gateway)),
    agent: {
      guests: ERASED_GUESTS,
      run: ({ text }) =>
        Stream.fromEffect(Effect.delay(Effect.succeed<AgentEvent>({ type: "final", text }), random.oneOf([200, 400]))),
    },
    judge: (_, gateway) =>
      Effect.map(Effect.orDie(gateway.run(tablesThatHold("private words"))), (tables) => {
        if (tables.length > 0) violate("erased text kept", `in ${tables}`);
      }),
  };
};
