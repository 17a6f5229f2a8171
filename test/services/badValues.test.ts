// One plugin's bad value, or one bad row, must not stop another account.
import { expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { Database } from "../../src/layers/storage/Database.js";
import { AccountHost } from "../../src/sdk/index.js";
import { Quarantine } from "../../src/services/ports/store/Quarantine.js";
import { UnstorableRecord } from "../../src/services/ports/store/StoreError.js";
import { makeQaRoom, qaChannel } from "../../src/testing/index.js";
import { altered, openQa } from "./harness.js";

const qa = () => qaChannel(makeQaRoom());

it.scoped("state stored under a number fails that call, and sends go on", () =>
  Effect.gen(function* () {
    const [channel, hosts] = [qa(), []];
    const keepHost = Layer.effectDiscard(Effect.map(AccountHost, (host) => hosts.push(host)));
    const careless = { channel: { ...channel, layer: (config) => Layer.merge(channel.layer(config), keepHost) } };
    const { gateway, send } = yield* openQa({ accounts: { careless } });
    const error = yield* gateway.call(Effect.flip(hosts[0].state.set(12345, "x")));
    expect(error).toBeInstanceOf(UnstorableRecord);
    expect(error.message).toBe("The store cannot hold this value: key is not valid");
    expect((yield* send("still here")).status).toBe("sent");
  }),
);

it.scoped("a target that could not be read back is refused, and other scheduled sends leave", () =>
  Effect.gen(function* () {
    const odd = { channel: altered(qa(), { resolveTarget: (id) => ({ kind: "direct", id, label: null }) }) };
    const { gateway, submit, wait, texts } = yield* openQa({ accounts: { odd } });
    const sendAt = gateway.time.now() + 10_000;
    expect((yield* Effect.flip(submit("odd", { account: "odd", sendAt }))).message).toContain("label");
    yield* submit("reminder", { sendAt });
    yield* wait("1 minute");
    expect(texts()).toEqual(["reminder"]);
  }),
);

it.scoped("a bad row that is already stored is quarantined, and is sent once it is repaired and restored", () =>
  Effect.gen(function* () {
    const { gateway, submit, wait, texts } = yield* openQa();
    const sendAt = gateway.time.now() + 10_000;
    const { id } = yield* submit("damaged", { sendAt });
    yield* submit("reminder", { sendAt });
    const [database, quarantine] = yield* gateway.run(Effect.all([Database, Quarantine]));
    const edit = (from, to) =>
      database.execute("UPDATE intent_contents SET content = replace(content, ?, ?) WHERE id = ?", [from, to, id]);
    yield* edit('"target":{', '"target":{"label":null,');
    yield* wait("1 minute");
    expect(texts()).toEqual(["reminder"]);
    expect(yield* quarantine.list(10)).toMatchObject([
      { id, kind: "intent", account: "chat", reason: "message.target.label is not valid" },
    ]);
    yield* edit('"label":null,', "");
    yield* quarantine.restore(id);
    yield* wait();
    expect(texts()).toEqual(["reminder", "damaged"]);
  }),
);
