// Each capability that a channel declares must show on the platform.

import assert from "node:assert/strict";
import * as Effect from "effect/Effect";
import { receiptOf } from "../../domain/intent/Intent.js";
import type { MessageCapabilities } from "../../domain/message/Capabilities.js";
import { gatewayFailureOrigin } from "../../domain/message/Origin.js";
import { contentSamples, longText, PICTURE, type SampleMessage } from "../../services/admin/verify/Samples.js";
import { withSendContext } from "../../services/outbound/SendContext.js";
import type { Case, World } from "./World.js";

export { longText, PICTURE };

export const wordsShown = ({ platform }: World): ReadonlyArray<string> =>
  platform.visible().flatMap(({ text }) => text.match(/w\d+x/g) ?? []);

const showing = ({ name, fields, shows }: SampleMessage): Case => ({
  name,
  run: (world) =>
    Effect.map(world.deliver(fields), () =>
      assert(
        world.platform.visible().some((seen) => (typeof shows === "string" ? seen[shows] : shows.test(seen.text))),
        `The platform shows ${JSON.stringify(world.platform.visible())}`,
      ),
    ),
});

const splitting: Case = {
  name: "splits a long message and loses no word",
  run: Effect.fnUntraced(function* (world) {
    const words = longText(world.capabilities);
    yield* world.deliver({ text: words.join(" ") });
    assert.deepEqual(wordsShown(world), words.join().match(/w\d+x/g));
  }),
};

const ordering: Case = {
  name: "sends in order, and the same text twice is two messages",
  run: Effect.fnUntraced(function* (world) {
    for (const text of ["w1x", "w2x", "w2x", "w3x"]) yield* world.gateway.submit(world.request({ text }));
    yield* world.deliver({ text: "w4x" });
    assert.deepEqual(wordsShown(world), ["w1x", "w2x", "w2x", "w3x", "w4x"]);
  }),
};

const threading: Case = {
  name: "keeps every part in its thread",
  run: Effect.fnUntraced(function* (world) {
    const { threadId } = world.platform;
    assert(threadId !== undefined, "The channel declares threads, so its platform must give a threadId");
    const attachments = world.capabilities.attachments?.upload ? [PICTURE] : [];
    const before = world.platform.visible().length;
    yield* world.deliver({ threadId, text: longText(world.capabilities).join(" "), attachments });
    const threads = world.platform
      .visible()
      .slice(before)
      .map((seen) => seen.threadId);
    assert.deepEqual(new Set(threads), new Set([threadId]));
  }),
};

/** A message that exists on the platform: someone else's if possible, and otherwise our own. */
const someMessage = Effect.fnUntraced(function* (world: World): Effect.fn.Return<string, unknown> {
  if (world.platform.say) {
    yield* world.say("hello");
    yield* world.gateway.until(() => world.showing("answer1").length > 0);
  }
  const id = world.turns[0]?.messageId ?? receiptOf(yield* world.deliver({ text: "first" }))?.platformMessageIds[0];
  assert(id !== undefined, "There is no message id to refer to");
  return id;
});

const quoting: Case = {
  name: "quotes the message that it replies to",
  run: Effect.fnUntraced(function* (world) {
    const replyToId = yield* someMessage(world);
    yield* world.deliver({ text: "second", replyToId });
    assert.equal(world.showing("second")[0]?.replyToId, replyToId);
  }),
};

const reacting: Case = {
  name: "reacts",
  run: Effect.fnUntraced(function* (world) {
    yield* world.deliver({ reaction: { messageId: yield* someMessage(world), emoji: "👍" } });
    assert.equal(world.platform.reactions?.().length, 1, "The platform must show one reaction");
  }),
};

const changing = (verb: "edit" | "delete"): Case => ({
  name: `can ${verb} a message, and repeating that is safe`,
  run: Effect.fnUntraced(function* (world) {
    const receipt = receiptOf(yield* world.deliver({ text: "before" }));
    assert(receipt);
    const change = withSendContext(world.request({ text: "after" }), (context) => context[verb](receipt));
    for (const _ of [1, 2]) {
      const { status, failure } = yield* world.gateway.run(change);
      assert.equal(status, "sent", failure?.message);
    }
    assert.deepEqual([world.showing("before").length, world.showing("after").length], [0, verb === "edit" ? 1 : 0]);
  }),
});

const nativeOrigin: Case = {
  name: "carries an origin in the platform's metadata",
  run: Effect.fnUntraced(function* (world) {
    const origin = gatewayFailureOrigin("missing_api_key");
    yield* world.deliver({ text: "notice", origin });
    const [seen] = world.showing("notice");
    assert.deepEqual(world.account.adapter.origin?.decode(seen?.metadata), origin);
    assert.doesNotMatch(seen?.text ?? "", /missing_api_key/);
  }),
};

export const capabilityCases = (declared: MessageCapabilities): ReadonlyArray<Case | false | undefined> => {
  const { threads, interactive, live } = declared;
  return [
    ...contentSamples(declared, "https://files.example/dot.png").map(showing),
    splitting,
    ordering,
    (threads?.topic || threads?.nativeThread) && threading,
    threads?.reply && quoting,
    interactive?.reactions && reacting,
    live?.edit && changing("edit"),
    live?.delete && changing("delete"),
    declared.origin === "native" && nativeOrigin,
  ];
};
