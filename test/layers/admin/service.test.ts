import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { SqlClient } from "@effect/sql/SqlClient";
import { describe, expect, it, onTestFinished } from "@effect/vitest";
import * as Effect from "effect/Effect";
import { Admin, createGateway } from "../../../src/index.js";
import { fatalOnFailure, supervise } from "../../../src/services/runtime/Supervisor.js";
import { makeQaRoom, qaChannel } from "../../../src/testing/index.js";
import { REFUSED, scene } from "./world.js";

const limitedTo = (gateway, accounts) => (name, input) =>
  gateway.run(Effect.flatMap(Admin, (admin) => admin.forAccounts(accounts)[name](input)));

describe("Admin, limited to some accounts", () => {
  scene("shows and changes only theirs", function* ({ gateway, failed, send, say, call }) {
    yield* say("hello");
    const [event] = yield* gateway.inbox;
    const [theirs, ours, sent] = [yield* failed("one"), yield* failed("two", { account: "b" }), yield* send("three")];
    const [platformId] = (yield* call("showIntent", { id: sent.id })).receipt.platformMessageIds;
    const asB = limitedTo(gateway, ["b"]);

    expect((yield* asB("listIntents")).items.map(({ id }) => id)).toEqual([ours.id]);
    expect((yield* asB("listInbox")).items).toEqual([]);
    const status = yield* asB("getStatus");
    expect(status.accounts.map(({ id }) => id)).toEqual(["b"]);
    expect(status.problems.map(({ account }) => account)).toEqual(["b"]);
    expect((yield* asB("getSeries", { points: 1 })).points).toMatchObject([{ accepted: 1, received: 0, failed: 1 }]);
    for (const [name, input] of [
      ...["showIntent", "retryIntent", "cancelIntent", "trace"].map((name) => [name, { id: theirs.id }]),
      ...["trace", "retryInboxEvent"].map((name) => [name, { id: event.id }]),
      ...[platformId, event.messageId].map((id) => ["trace", { id }]),
      ...[platformId, sent.id].map((id) => ["deleteMessage", { id }]),
      ...["listIntents", "listInbox", "listPairings"].map((name) => [name, { account: "a" }]),
      ["pauseAccount", { id: "a" }],
    ]) {
      expect((yield* Effect.flip(asB(name, input)))._tag, name).toBe("NotFound");
    }
    for (const name of ["prune", "backup", "reload", "doctor"]) {
      expect((yield* Effect.flip(asB(name)))._tag, name).toBe("Forbidden");
    }
    expect(yield* asB("retryIntents", { status: "failed" })).toMatchObject({ changed: 1, refused: [] });
    expect((yield* call("showIntent", { id: theirs.id })).status).toBe("failed");
    expect((yield* limitedTo(gateway, [])("listIntents")).items).toEqual([]);
  });

  scene(
    "approves and revokes only their pairings",
    function* ({ gateway, say, call }) {
      yield* say("let me in", { sender: "stranger" });
      const [{ code, sender }] = (yield* call("listPairings")).items;
      const [asA, asB] = [limitedTo(gateway, ["a"]), limitedTo(gateway, ["b"])];
      expect((yield* asB("listPairings")).items).toEqual([]);
      expect((yield* Effect.flip(asB("approvePairing", { code })))._tag).toBe("NotFound");
      expect((yield* asA("approvePairing", { code })).status).toBe("approved");
      expect((yield* Effect.flip(asB("revokePairing", { who: sender })))._tag).toBe("NotFound");
      expect((yield* asA("revokePairing", { who: sender })).items).toHaveLength(1);
    },
    { dm: "pairing" },
  );
});

describe("status", () => {
  scene("shows a background task that failed, until it has recovered", function* ({ gateway, call }) {
    const broken = supervise("test task", Effect.dieMessage("boom"), "a");
    yield* gateway.run(Effect.zipRight(broken, Effect.sleep(1)));
    expect(yield* call("getStatus")).toMatchObject({
      ok: false,
      problems: [{ account: "a", message: expect.stringContaining("test task fail and restart: boom") }],
    });
    expect((yield* limitedTo(gateway, ["b"])("getStatus")).ok).toBe(true);
    yield* gateway.advance("61 seconds");
    expect((yield* call("getStatus")).ok).toBe(true);
  });

  scene("shows a fatal failure", function* ({ gateway, call }) {
    yield* gateway.run(fatalOnFailure("test writer", Effect.dieMessage("boom")));
    expect((yield* call("getStatus")).problems[0]).toMatchObject({
      kind: "fatal",
      message: expect.stringMatching(/test writer failed.*boom/),
    });
  });

  scene("shows a row that was set aside, until an operator discards it", function* ({ gateway, send, call, refusal }) {
    const [{ id }, good] = [yield* send("one"), yield* send("two")];
    yield* gateway.run(Effect.flatMap(SqlClient, (sql) => sql`UPDATE intents SET state = '{}' WHERE id = ${id}`));
    expect((yield* call("listIntents")).items).toMatchObject([{ id: good.id }]);
    expect((yield* call("getStatus")).problems).toMatchObject([
      { message: expect.stringContaining("an unreadable row") },
    ]);
    expect((yield* call("listQuarantined")).items).toMatchObject([{ id, account: "a" }]);
    expect((yield* limitedTo(gateway, ["b"])("listQuarantined")).items).toEqual([]);
    expect((yield* refusal("restoreQuarantined", { id }))._tag).toBe("InvalidState");
    yield* call("discardQuarantined", { id });
    expect((yield* call("getStatus")).ok).toBe(true);
    expect((yield* refusal("discardQuarantined", { id }))._tag).toBe("NotFound");
  });
});

it("lets a program without Effect search and repair, and refuses bad input", async () => {
  const data = mkdtempSync(join(tmpdir(), "waybill-"));
  const room = makeQaRoom();
  const gateway = await createGateway({ data, log: { level: "error" }, accounts: { a: { channel: qaChannel(room) } } });
  onTestFinished(() => gateway.close().then(() => rmSync(data, { recursive: true })));
  room.fail({ answer: REFUSED });
  const { id } = await gateway.send({ account: "a", to: "you", text: "hello" });
  expect((await gateway.admin.listIntents({ status: "failed" })).items).toMatchObject([{ id }]);
  for (const input of [{ limit: -1 }, { status: "lost" }, { acount: "a" }]) {
    await expect(gateway.admin.listIntents(input)).rejects.toMatchObject({ _tag: "InvalidRequest" });
  }
  for (const olderThan of ["7d", -1, Number.NaN]) {
    await expect(gateway.admin.prune({ olderThan })).rejects.toThrow('"olderThan"');
  }
  await gateway.admin.retryIntent({ id });
  await expect.poll(async () => (await gateway.intent(id)).status).toBe("sent");
});
