import { describe, expect } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Stream from "effect/Stream";
import { AgentError } from "../../src/domain/turn/AgentEvent.js";
import { SendingHook } from "../../src/services/outbound/SendingHook.js";
import { faultAt } from "../../src/testing/index.js";
import { ALICE } from "../channels/telegram/fake.js";
import { FILE, LONG, NOTICE, onQa, onTelegram, PARTS, refusal } from "./harness.js";

const progress = (text) => ({ type: "progress", text });
const final = (fields) => ({ type: "final", ...fields });
const STREAM = ["one", 2000, " two", 2000, " three"];
const WHOLE = "one two three";
const ask = (w, duration?) => Effect.all([w.say("hi"), w.wait(duration)]);
/** Every message that the account ever posted, with a deleted one as null. */
const posted = (w) => w.room.all().flatMap(({ fromBot, deleted, text }) => (fromBot ? [deleted ? null : text] : []));

describe("modes", () => {
  const agent = [progress("searching"), 1000, ...STREAM];

  for (const [live, shown, operation] of [
    ["partial", ["… searching", "one", "one two", WHOLE], "edit"],
    ["native", ["… searching", "one", "one two", WHOLE], "stream"],
    ["progress", ["… searching", WHOLE], "edit"],
    ["block", [WHOLE], "send"],
    ["off", [WHOLE], "send"],
  ]) {
    onQa(`${live}: one message, which ends as the answer`, { live, agent }, function* (w) {
      yield* ask(w);
      expect([[...new Set(w.everShown)], posted(w), w.calls(operation).at(-1).text]).toEqual([shown, [WHOLE], WHOLE]);
    });

    onTelegram(`${live}, on Telegram`, { live, agent }, function* (w) {
      w.fake.say("hi");
      yield* w.wait();
      const previews = w.calls(live === "native" ? "sendMessageDraft" : "editMessageText").length;
      expect([w.texts(), previews > 0, w.fake.chat(ALICE.id).draft]).toEqual([
        [WHOLE],
        operation !== "send",
        undefined,
      ]);
    });
  }

  const paragraphs = ["a", "b", "c"].map((letter) => letter.repeat(250));
  const byParagraph = [
    ...paragraphs.flatMap((text) => [`${text}\n\n`, 1000]),
    final({ text: paragraphs.join("\n\n") }),
  ];
  onQa(
    "block: each block goes as it is finished, and the final repeats none",
    { live: "block", agent: byParagraph },
    function* (w) {
      yield* ask(w, 900);
      expect(w.texts()).toEqual([paragraphs[0]]);
      yield* w.wait();
      expect(w.everShown).toEqual(paragraphs);
    },
  );

  const declared = ["one", 1000, { type: "block", text: "one" }, 1000, final({ text: "one" })];
  onQa(
    "a text that is previewed, declared a block and given as the final appears once",
    { agent: declared },
    function* (w) {
      yield* ask(w);
      expect(posted(w)).toEqual(["one"]);
    },
  );

  const early = [{ type: "media", attachment: FILE }, final({ text: "there", attachments: [FILE] })];
  onQa("a file that went early is not in the final again", { agent: early }, function* (w) {
    yield* ask(w);
    expect(w.room.visible().map(({ file, text }) => file?.name ?? text)).toEqual(["a.png", "there"]);
  });

  onQa("a quick answer gets no preview and no typing", { agent: ["one", 400, " two"] }, function* (w) {
    yield* ask(w);
    expect([w.everShown, w.calls("typing")]).toEqual([["one two"], []]);
  });

  onQa(
    "progress is folded under the answer as text, and never stays",
    { agent: ["one", 1000, progress("*rm* [x](y)"), 1000] },
    function* (w) {
      yield* ask(w);
      expect(w.everShown).toEqual(["one", "one\n\n… *rm* [x](y)", "one"]);
    },
  );

  for (const [name, agent, everShown] of [
    ["no prefix of it is previewed", ["NO", 1000, "_REP", 1000, "LY\n", 1000], []],
    ["it removes a draft", ["hmm", 1000, final({ text: "NO_REPLY" })], ["hmm", ""]],
  ]) {
    onQa(`NO_REPLY: ${name}`, { agent }, function* (w) {
      yield* ask(w);
      expect([w.everShown, w.texts(), yield* w.endings]).toEqual([everShown, [], ["done: no_reply"]]);
    });
  }

  onQa(
    "an answer that outgrows one message grows into more",
    { maxLength: 20, agent: PARTS.flatMap((part) => [`${part}\n\n`, 1000]) },
    function* (w) {
      yield* ask(w, 2900);
      expect(w.texts()).toEqual(PARTS);
      yield* w.wait();
      expect([posted(w), (yield* w.gateway.intents)[0].parts.length]).toEqual([PARTS, 3]);
    },
  );

  onQa(
    "a final that is shorter removes the drafts left over",
    { maxLength: 20, agent: [LONG, 2000, final({ text: "short" })] },
    function* (w) {
      yield* ask(w);
      expect(posted(w)).toEqual(["short", null, null]);
    },
  );

  const renders = { count: 0 };
  const counting = Layer.succeed(SendingHook, ({ message }) => Effect.sync(() => ++renders.count && message.body));
  const torrent = Stream.flatMap(Stream.range(1, 25), () =>
    Stream.fromIterableEffect(Effect.as(Effect.sleep(100), Array(1000).fill({ type: "text", text: "abc " }))),
  );
  onQa(
    "preview work follows the clock, not the 25,000 pieces",
    { maxLength: 200_000, provide: counting, agent: torrent },
    function* (w) {
      yield* ask(w);
      expect(w.texts().map(({ length }) => length)).toEqual([99_999]);
      expect(renders.count).toBeLessThanOrEqual(11);
    },
  );
});

describe("a draft that cannot become the answer", () => {
  for (const [name, ending, shown] of [
    ["media", final({ attachments: [FILE] }), ["one", ""]],
    ["an error", new AgentError({ message: "down" }), [NOTICE]],
    ["another reply target", final({ replyToId: "99" }), ["one"]],
  ]) {
    onQa(`${name}: the final goes first, and the draft after`, { agent: ["one", 1000, ending] }, function* (w) {
      yield* ask(w);
      expect([posted(w), w.everShown]).toEqual([
        [null, ...shown],
        ["one", ...shown, ""],
      ]);
    });
  }

  onTelegram("a stale draft gives way to a message that notifies", { agent: ["one", 61_000, " two"] }, function* (w) {
    w.fake.say("hi");
    yield* w.wait("70 seconds");
    expect([w.fake.visible(ALICE.id), w.calls("deleteMessage").length]).toMatchObject([
      [{ text: "one two", edits: 0, silent: false }],
      1,
    ]);
  });

  onQa("a send that comes meanwhile is not left below the answer", { agent: STREAM }, function* (w) {
    yield* Effect.all([ask(w, 1000), w.send("news"), w.wait()]);
    expect(posted(w)).toEqual([null, "news", WHOLE]);
  });

  onQa("nothing is previewed ahead of a waiting send", { agent: STREAM }, function* (w) {
    w.fail({ times: 4, answer: refusal("transient") });
    yield* Effect.all([w.submit("news"), ask(w, "20 seconds")]);
    expect(w.everShown).toEqual(["news", WHOLE]);
  });

  onQa("a draft that someone deleted is replaced", { agent: ["one", 2000, " two"] }, function* (w) {
    yield* ask(w, 1000);
    w.room.put({ ...w.room.visible()[0], deleted: true });
    yield* w.wait();
    expect(posted(w)).toEqual([null, "one two"]);
  });

  for (const [recovery, left] of [
    ["key", null],
    ["lookup", null],
    ["none", "one"],
  ]) {
    onQa(
      `a creation with no answer is never repeated blindly: ${recovery}`,
      { recovery, agent: STREAM },
      function* (w) {
        w.fail({ accepted: true, answer: "reset" });
        yield* ask(w);
        expect(posted(w)).toEqual([left, WHOLE]);
      },
    );
  }

  onQa(
    "an answer that is refused for good leaves no draft",
    { agent: [...STREAM, final({ replyToId: "9" })] },
    function* (w) {
      w.fail({ matching: "three", answer: refusal("permission") });
      yield* ask(w);
      expect(posted(w)).toEqual([null]);
    },
  );

  const idless = (real) => ({ send: { send: (part) => Effect.as(real.send.send(part), {}) } });
  onQa(
    "Preview and final both remain: previews are off where nothing can be edited",
    { edits: false, adapter: idless, agent: STREAM },
    function* (w) {
      yield* ask(w);
      expect(w.everShown).toEqual([WHOLE]);
    },
  );

  for (const [name, fault] of [
    ["is refused", { answer: refusal("permission") }],
    ["may yet land", { answer: "reset" }],
  ]) {
    onQa(`Orphaned preview: an edit ${name}`, { agent: STREAM }, function* (w) {
      w.fail({ operation: "edit", ...fault });
      yield* ask(w);
      expect([posted(w), w.everShown]).toEqual([
        [null, WHOLE],
        ["one", WHOLE, ""],
      ]);
    });
  }

  for (const live of ["partial", "native"]) {
    for (const phase of ["before", "after"]) {
      onQa(
        `Orphaned preview: a crash ${phase} an edit, and another at the removal, in ${live} mode`,
        { live, recovery: "none", agent: STREAM },
        function* (w) {
          w.gateway.inject(faultAt({ at: "edit", phase }, "crash"));
          w.gateway.inject(faultAt({ at: "delete", phase }, "crash"));
          yield* ask(w, "20 seconds");
          expect([w.texts(), w.gateway.crashes()]).toEqual([[WHOLE], 2]);
        },
      );
    }
  }

  onQa(
    "Native stream expires: during a pause",
    { live: "native", agent: ["one", 300_000, " two", 1000, " three"] },
    function* (w) {
      yield* ask(w);
      w.fail({ operation: "stream", times: 99, answer: refusal("not_found") });
      yield* w.wait("5 minutes");
      expect(posted(w)).toEqual([null, WHOLE]);
    },
  );

  onQa(
    "Native stream expires: at its size cap",
    { live: "native", maxLength: 20, agent: PARTS.flatMap((part) => [`${part}\n\n`, 1000]) },
    function* (w) {
      yield* ask(w);
      expect(posted(w)).toEqual(PARTS);
    },
  );
});

describe("typing and budgets", () => {
  const stopping = (real) => ({
    live: { stopTyping: (message) => real.live.typing({ ...message, target: { id: "stop" } }) },
  });

  for (const [name, ending, command] of [
    ["success", "done"],
    ["silence", "NO_REPLY"],
    ["error", new AgentError({ message: "down" })],
    ["cancellation", Effect.never, "/stop"],
  ]) {
    onQa(`Typing never stops: ${name}`, { adapter: stopping, agent: [6000, ending] }, function* (w) {
      yield* ask(w, 6000);
      if (command) yield* w.say(command);
      yield* w.wait("30 seconds");
      expect(w.calls("typing").map(({ conversation }) => conversation)).toEqual(["you", "you", "stop"]);
    });
  }

  const ticking = Array.from({ length: 10 }, () => ["word ", 1000]).flat();
  onQa("Typing pauses while a draft grows, and resumes when it stops", { agent: [...ticking, 20_000] }, function* (w) {
    yield* ask(w, 9000);
    expect(w.calls("typing")).toEqual([]);
    yield* w.wait("15 seconds");
    expect(w.calls("typing").length).toBeGreaterThan(0);
  });

  onTelegram("Typing spends the budget", { agent: ticking }, function* (w) {
    w.fail({ answer: { status: 429, retryAfter: 4 } });
    for (let threadId = 1; threadId <= 10; threadId++) w.fake.say("hi", { threadId });
    yield* w.wait("1 minute");
    const calls = w.fake.calls.filter(({ params }) => params.chat_id);
    const throttledAt = w.calls()[0].at;
    expect(calls.filter(({ at }) => at > throttledAt && at < throttledAt + 4000)).toEqual([]);
    for (const { at: from } of calls)
      expect(calls.filter(({ at }) => at >= from && at < from + 10_000).length).toBeLessThanOrEqual(15);
    expect(w.texts()).toEqual(Array(10).fill("word ".repeat(10).trim()));
    const endedAt = throttledAt + 10_000;
    expect(w.calls("sendChatAction").filter(({ at }) => at > endedAt)).toEqual([]);
  });
});

describe("a sending hook that hangs on a preview", () => {
  const hook = ({ message, preview }) => (preview ? Effect.never : Effect.succeed(message.body));
  const options = { provide: Layer.succeed(SendingHook, hook), agent: ["one ", 2000, "two"] };
  onQa("does not hold back the answer", options, function* (w) {
    yield* Effect.all([w.say("hi"), w.wait()]);
    expect(w.everShown).toEqual(["one two"]);
  });
});
