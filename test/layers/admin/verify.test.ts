import { describe, expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import { Admin } from "../../../src/services/admin/Admin.js";
import { installed, person, startNgircd } from "../../channels/irc/daemons.js";
import { onQa, refusal } from "../../services/harness.js";
import { makeInstallation } from "../../support/gatewayProcess.js";

/** A person reads the chat, and does what its first request says. */
const verify = (w, to = "you") =>
  Effect.gen(function* () {
    const running = yield* Effect.fork(
      w.gateway.call(Effect.flatMap(Admin, (admin) => admin.verifyAccount({ id: "chat", to }))),
    );
    const ended = () => running.unsafePoll() !== null;
    yield* w.gateway.until(() => ended() || w.texts().join(" ").includes("reply to me"));
    if (!ended()) yield* w.say(/with: (\w+)/.exec(w.texts().join(" "))[1]);
    yield* w.gateway.until(ended);
    return yield* running;
  });

const failures = ({ checks }) => checks.flatMap(({ result, subject }) => (result === "failed" ? subject : []));
const lookup = (answer) => ({
  recovery: "lookup",
  adapter: { send: { reconcileUnknownSend: () => Effect.succeed(answer) } },
});

describe("verify", () => {
  for (const [recovery, step] of [
    ["key", "honours an idempotency key"],
    ["lookup", "looks up a sent message"],
  ]) {
    onQa(`passes an honest platform with a ${recovery}`, { recovery }, function* (w) {
      const { ok, checks } = yield* verify(w);
      const passed = checks.flatMap(({ result, subject }) => (result === "ok" ? subject : []));
      expect([ok, passed]).toEqual([
        true,
        expect.arrayContaining(["uploads a file", "can edit a message", step, "receives a reply"]),
      ]);
    });
  }

  for (const [lie, options, step] of [
    [
      "a key that is not honoured",
      { recovery: "none", adapter: { capabilities: { delivery: { keyWindowMs: 60_000 } } } },
      "honours an idempotency key",
    ],
    ["a lookup that never finds", lookup({ status: "not_sent" }), "looks up a sent message"],
    ["a lookup that always finds", lookup({ status: "sent", receipt: {} }), "looks up a sent message"],
    [
      "a longer limit than there is",
      { maxLength: 100, adapter: { capabilities: { text: { maxLength: 200 } } } },
      "splits a long message",
    ],
    ["an edit that does nothing", { adapter: { send: { edit: (_, of) => Effect.succeed(of) } } }, "receives a reply"],
    ["a deletion that does nothing", { adapter: { send: { delete: () => Effect.void } } }, "receives a reply"],
  ]) {
    onQa(`fails ${lie}`, options, function* (w) {
      expect(failures(yield* verify(w))).toEqual([step]);
    });
  }

  onQa(
    "fails a platform that takes messages and shows none",
    { adapter: { send: { send: ({ key }) => Effect.succeed({ platformMessageId: key }) } } },
    function* (w) {
      expect(failures(yield* verify(w))).toContain("receives a reply");
    },
  );

  onQa("stops at a first refusal with a remedy, and keeps names out of its report", {}, function* (w) {
    w.fail({
      answer: refusal("permission", {
        message: "Kicked from #payroll by ann@corp.example at chat.corp.example (C0123456)",
      }),
    });
    const { checks, report } = yield* verify(w, "#payroll");
    expect(checks).toMatchObject([
      { result: "ok" },
      { result: "failed", remedy: expect.stringContaining("Add the bot") },
    ]);
    expect(report).toContain(
      "| sends text | failed | Kicked from <redacted> by <redacted> at <redacted> (<redacted>) |",
    );
  });

  it.skipIf(!installed("ngircd"))(
    "passes against a real IRC server, with no gateway running",
    { timeout: 60_000 },
    async ({ onTestFinished }) => {
      const site = await startNgircd();
      onTestFinished(() => site.stop());
      const ada = await person(site.port, "ada", "#talk");
      const bot = {
        channel: "irc",
        host: "127.0.0.1",
        port: site.tlsPort,
        ca: site.ca,
        nick: "bot",
        channels: ["#talk"],
        groups: "open",
        pacing: "off",
      };
      const running = makeInstallation({ accounts: { bot } }).cli(["verify", "bot", "--to", "#talk"]);
      await ada.sees(/reply to me with: ready/);
      ada.write("PRIVMSG #talk :bot: ready");
      const { code, stdout } = await running;
      expect([code, stdout]).toEqual([0, expect.stringContaining("| receives a reply | ok |")]);
    },
  );
});
