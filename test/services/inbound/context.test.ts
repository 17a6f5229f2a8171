import { describe, expect } from "@effect/vitest";
import * as Effect from "effect/Effect";
import { notSent, ONLY_FORWARDED } from "../../../src/sdk/index.js";
import { fileOf, peopleSaid, ROOM, said, THREAD, withEvents } from "./world.js";

const PNG = Buffer.from(
  "89504e470d0a1a0a0000000d4948445200000001000000010806000000" + "1f15c4890000000a49444154",
  "hex",
);
const LISTED = { dm: "allowlist", allowFrom: ["you", "ann"] };
const by = (id, text, more?) => ({ messageId: text, text, sender: { id }, ...more });

describe("what a message points at", () => {
  withEvents("a reply brings the quoted message's files, also when it names only an id", LISTED, function* (w) {
    yield* w.arrive(said("photo", "look", { attachments: [fileOf(PNG)] }));
    yield* w.arrive(said("2", "and this?", { quote: { messageId: "photo", text: "" } }));
    yield* w.arrive(said("3", "that", { quote: { messageId: "unknown", text: "" } }));
    yield* w.wait();
    expect(w.turns[1]).toMatchObject({ quote: { text: "look" }, media: [{ source: "quote" }] });
    expect(w.turns[1].quote).not.toHaveProperty("attachments");
    expect(yield* w.gateway.run(w.turns[1].media[0].content)).toEqual(PNG);
    expect(w.turns[2]).toMatchObject({ quote: undefined, omitted: [expect.stringContaining("could not be read")] });
  });

  withEvents(
    "a fetched quote by a stranger is withheld",
    { ...LISTED, receive: { fetchMessage: () => Effect.succeed(by("eve", "hi", { attachments: [fileOf("x")] })) } },
    function* (w) {
      yield* w.arrive(said("1", "see", { quote: { messageId: "9", text: "" } }));
      expect(w.turns).toMatchObject([{ quote: undefined, media: [], omitted: [expect.stringContaining("withheld")] }]);
    },
  );

  withEvents("by default a stranger's forward is shown in a direct chat, and not in a group", LISTED, function* (w) {
    const forward = { forwarded: { text: "offer" }, attachments: [fileOf("x", { name: "a.pdf" })], mentioned: true };
    yield* w.arrive(said("1", ONLY_FORWARDED, { ...forward, target: ROOM }));
    yield* w.wait();
    yield* w.arrive(said("pdf", ONLY_FORWARDED, forward));
    yield* w.wait();
    expect(w.turns).toMatchObject([
      { text: expect.stringContaining("withheld"), media: [] },
      { forwarded: { text: "offer" }, media: [{ name: "a.pdf", source: "forward" }] },
    ]);
    expect(yield* peopleSaid(w)).toEqual([`${ONLY_FORWARDED}\n[Forwarded from someone else: "offer"]\n[file: a.pdf]`]);
    yield* w.arrive(said("3", "sum up", { quote: by("eve", "offer", { messageId: "pdf" }) }));
    yield* w.arrive(said("4", "and this", { quote: by("eve", "from elsewhere") }));
    yield* w.wait();
    expect(w.turns.slice(2)).toMatchObject([
      { quote: { text: "offer" }, media: [{ name: "a.pdf" }] },
      { quote: undefined, omitted: [expect.any(String)] },
    ]);
  });

  const calls = [];
  const lookups = {
    fetchThread: ({ id }) =>
      Effect.sync(() => calls.push("thread") && [by("ann", "root"), by("eve", "spam"), by("you", id)]),
    fetchName: ({ id }) => Effect.sync(() => calls.push(id) && id.toUpperCase()),
  };
  withEvents(
    "a mention brings its thread and names, and a follow-up fetches neither",
    { ...LISTED, receive: lookups },
    function* (w) {
      yield* w.arrive(said("0", "hey", { target: THREAD, mentioned: true, sender: "eve" }));
      yield* w.arrive(said("1", "why?", { target: THREAD, mentioned: true }));
      yield* w.arrive(said("2", "and?", { target: THREAD }));
      expect(w.turns).toMatchObject([
        { thread: [{ text: "root", sender: { name: "ANN" } }], omitted: [expect.stringContaining("withheld")] },
        { text: "and?", sender: { name: "YOU" }, thread: undefined },
      ]);
      expect(calls).toEqual(["thread", "you", "ann"]);
      expect((yield* peopleSaid(w))[0]).toContain('from ANN: "root"');
    },
  );

  for (const [how, lookup] of Object.entries({
    hangs: () => Effect.never,
    fails: () => notSent("permission", "missing scope"),
    "gives nonsense": () => Effect.succeed(7),
  })) {
    const receive = { fetchThread: lookup, fetchMessage: lookup, fetchName: lookup };
    withEvents(`a lookup that ${how} costs only its context`, { ...LISTED, receive }, function* (w) {
      yield* w.arrive(said("1", "why?", { target: THREAD, mentioned: true, quote: { messageId: "9", text: "" } }));
      yield* w.wait(3000);
      expect(w.turns).toMatchObject([{ text: "why?", omitted: [expect.any(String), expect.any(String)] }]);
    });
  }

  withEvents("what cannot be read still starts a turn, and a malformed event is skipped", {}, function* (w) {
    yield* w.arrive({ kind: "delete", key: "bad" }, said("1", "", { unreadable: "a shared story" }));
    expect(w.heard()).toEqual(["[Sent a shared story, which cannot be shown here]"]);
    expect((yield* w.endings)[0]).toBe("dropped: the channel gave a malformed event");
  });
});

describe("files", () => {
  const reading = (seen) => (turn) => [
    Effect.forEach(turn.media, (file) =>
      Effect.map(file.content, ({ length }) => seen.push([file.kind, file.mimeType, length])),
    ),
    "ok",
  ];
  const seen = [];
  withEvents("a file's type comes from its bytes", { agent: reading(seen) }, function* (w) {
    const large = Buffer.concat([PNG, Buffer.alloc(200_000)]);
    const attachments = [
      fileOf(large),
      fileOf(PNG, { kind: "image", mimeType: "image/jpeg" }),
      fileOf("%PDF-1.7\n", { kind: "image", mimeType: "image/png" }),
      fileOf("BMW,Audi\n1,2", { mimeType: "text/csv" }),
    ];
    yield* w.arrive(said("1", "", { attachments }));
    yield* w.wait();
    expect(seen).toEqual([
      ["image", "image/png", large.length],
      ["image", "image/png", PNG.length],
      ["file", "application/pdf", 9],
      ["file", "text/csv", 12],
    ]);
  });

  let [held, most] = [0, 0];
  const holding = (turn) => [
    Effect.tap(turn.media[0].open, () => (most = Math.max(most, ++held))),
    1000,
    Effect.sync(() => held--),
    "ok",
  ];
  withEvents(
    "turns wait for room for their files, and others pass them",
    { agent: (turn) => (turn.media[0] ? holding(turn) : ["ok"]) },
    function* (w) {
      const attachments = Array.from({ length: 5 }, () => fileOf("x", { size: 100 * 1024 * 1024 }));
      yield* w.arrive(...Array.from({ length: 8 }, (_, n) => said(`${n}`, "", { sender: `p${n}`, attachments })));
      yield* w.arrive(said("text", "hi"));
      expect(w.texts("you")).toContain("ok");
      yield* w.wait();
      expect([most, w.calls().length]).toEqual([4, 9]);
    },
  );
});

describe("transcribe", () => {
  const voice = fileOf("OggS", { kind: "voice", mimeType: "audio/ogg; codecs=opus" });
  const server = (...answers) => {
    const requests = [];
    const http = (request) => Effect.sync(() => answers[requests.push(request) - 1] ?? answers.at(-1));
    return {
      requests,
      options: { platform: { http }, transcribe: { baseUrl: "http://127.0.0.1:9/v1", apiKey: "key-1" } },
    };
  };

  const working = server({ status: 503 }, { json: { text: " /new please " } });
  withEvents("the agent and the transcript get a voice note's words", working.options, function* (w) {
    yield* w.arrive(said("1", "", { attachments: [voice] }));
    yield* w.arrive(said("2", "again?", { quote: { text: "", attachments: [voice] } }));
    yield* w.wait();
    expect(w.turns).toMatchObject([
      { text: "[Voice message] /new please" },
      { quote: { text: "[Voice message] /new please" } },
    ]);
    expect((yield* peopleSaid(w))[0]).toContain("/new please");
    const { url, headers, body } = working.requests[1];
    expect([url.pathname, headers.authorization, body.model]).toEqual([
      "/v1/audio/transcriptions",
      "Bearer key-1",
      "whisper-1",
    ]);
    expect(body.file.name).toBe("voice.ogg");
  });

  withEvents(
    "a failure is said to the agent and logged",
    server({ status: 401, body: "bad key-1" }).options,
    function* (w) {
      yield* w.arrive(said("1", "", { attachments: [voice] }));
      yield* w.wait();
      expect(w.heard()).toEqual([expect.stringContaining("could not be transcribed")]);
      expect(w.gateway.logs.join()).toContain("check transcribe.apiKey");
      expect(w.gateway.logs.join()).not.toContain("key-1");
    },
  );
});
