import { describe, expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as FastCheck from "effect/FastCheck";
import MarkdownIt from "markdown-it";
import mattermost from "../../../src/channels/mattermost/index.js";
import { render } from "../../../src/channels/mattermost/render.js";
import { gatewayFailureOrigin } from "../../../src/domain/message/Origin.js";
import { maybeSent, parseMarkdown } from "../../../src/sdk/index.js";
import { faultAt, useTestTime } from "../../../src/testing/index.js";
import { conform } from "../../support/conform.js";
import { slowly, withBotOn } from "../../support/withBot.js";
import { DM, makeMattermost, PERSON, ROOM, ROOT } from "./fake.js";

conform("Mattermost", { channel: mattermost, platform: Effect.map(useTestTime(), ({ now }) => makeMattermost(now)) });

const withBot = withBotOn(mattermost, makeMattermost);
const texts = (fake) => fake.visible().map(({ text }) => text);
const answered = ({ at, phase }) => at === "send" && phase === "after";

describe("Mattermost: reactions", () => {
  it(
    "go by name, and one that comes in is recorded and starts no turn",
    withBot(function* ({ gateway, send, hear, fake, turns }) {
      for (const emoji of ["✅", "white_check_mark"]) yield* send({ reaction: { messageId: ROOT, emoji } });
      expect(fake.reactions()).toEqual([`${ROOT} white_check_mark`]);
      yield* hear(fake.react("eyes"));
      expect(yield* gateway.inbox).toMatchObject([{ messageId: ROOT, reason: expect.stringMatching(/reaction/) }]);
      expect(turns).toEqual([]);
    }),
  );
});

describe("Mattermost: sending", () => {
  it(
    "breaks mentions, but not addresses or code",
    withBot(function* ({ send, fake }) {
      yield* send({ text: "@all &#64;here ann@x.test `@channel` !https://x.test/@here", to: `user:${PERSON}` });
      expect(fake.visible()).toMatchObject([
        {
          channel_id: DM,
          text: "@\u200ball @\u200bhere ann@x.test `@channel` \\![https://x.test/@\u200bhere](https://x.test/@here)",
        },
      ]);
    }),
  );

  it("leaves no mass mention outside code, whatever the markup", () => {
    const pieces = [
      "@",
      "@all",
      "all",
      "&#64;",
      "\\",
      "*",
      "**",
      "_",
      "`",
      " ",
      "\n",
      ".",
      "[",
      "](https://x.test)",
      "https://x.test/",
      "<",
      ">",
    ];
    const parser = new MarkdownIt();
    const source = FastCheck.array(FastCheck.constantFrom(...pieces), { maxLength: 10, size: "max" });
    FastCheck.assert(
      FastCheck.property(source, (all) => {
        const words = parser
          .parse(render.format(parseMarkdown(all.join(""))).text, {})
          .flatMap((block) => block.children ?? [])
          .map((token, index, tokens) =>
            token.type !== "text"
              ? " "
              : tokens[index - 1]?.markup === "autolink"
                ? tokens[index - 1].attrGet("href")
                : token.content,
          );
        expect(words.join("")).not.toMatch(/(?<![\p{L}\p{N}])@all\b/u);
      }),
      { seed: 1, numRuns: 1000 },
    );
  });

  it.each([
    [400, "api.post.create_post.root_id.app_error", { kind: "not_found", missing: "thread" }],
    [400, "api.post.create_post.can_not_post_to_deleted.error", { kind: "not_found", missing: "conversation" }],
    [403, "api.context.permissions.app_error", { kind: "permission" }],
  ])("fails on %i %s", (status, id, failure) =>
    withBot(function* ({ send, fake }) {
      fake.refuseOnce("POST /posts", status, id);
      expect(yield* send({ text: "hi", threadId: ROOT })).toMatchObject({ status: "failed", failure });
      expect(fake.visible()).toEqual([]);
    })(),
  );

  it(
    "waits as a plain-text 429 says, and repeats the key while an earlier attempt is being saved",
    withBot(function* ({ send, fake }) {
      fake.answerOnce("POST /posts", { status: 429, headers: { "retry-after": "4" }, body: "limit exceeded" });
      fake.refuseOnce("POST /posts", 500, "api.post.deduplicate_create_post.pending");
      yield* send({ text: "hi" });
      const calls = fake.callsTo("POST /posts");
      expect(calls[1].at - calls[0].at).toBeGreaterThanOrEqual(4000);
      expect(calls.map(({ body }) => body.pending_post_id)).toEqual(Array(3).fill(calls[0].body.pending_post_id));
    }),
  );

  it(
    "sends once when the server has restarted and forgotten the key",
    withBot(function* ({ gateway, send, fake }) {
      gateway.inject(faultAt((boundary) => answered(boundary) && !fake.forgetKeys(), maybeSent("reset")));
      yield* send({ text: "once" });
      expect(texts(fake)).toEqual(["once"]);
    }),
  );

  it(
    "after the key has lapsed, finds its post under many others, and not someone else's copy",
    withBot(function* ({ gateway, fake }) {
      gateway.inject(faultAt(answered, "hang"));
      const { id } = yield* gateway.submit({ account: "bot", to: ROOM, text: "once" });
      yield* gateway.until(() => fake.visible().length > 0);
      yield* gateway.crash;
      const [{ props, id: postId }] = fake.visible();
      for (let count = 0; count < 210; count++) yield* fake.say("chatter", { props });
      yield* gateway.advance("5 minutes");
      yield* gateway.start();
      expect((yield* gateway.settled(id)).parts).toMatchObject([{ platformMessageId: postId }]);
      expect(fake.callsTo("POST /posts")).toHaveLength(1);
    }),
  );
});

describe("Mattermost: drafts", () => {
  const working = {
    answer: () => slowly("Looking", { type: "progress", text: "searching" }, 4, ". Found"),
  };
  const showsProgress = ({ gateway, fake }) =>
    Effect.zipRight(
      fake.say("hi", { channel_id: DM }),
      gateway.until(() => texts(fake)[0] === "Looking\n\n… searching", "5 seconds"),
    );

  it(
    "folds progress into one post, which becomes the answer",
    withBot(function* (bot) {
      yield* showsProgress(bot);
      yield* bot.gateway.advance("10 seconds");
      expect(texts(bot.fake)).toEqual(["Looking. Found"]);
      expect(bot.fake.callsTo("POST /posts")).toHaveLength(1);
    }, working),
  );

  it.each([
    ["was deleted", (fake) => fake.posts.pop()],
    [
      "may no longer be edited",
      (fake) => fake.refuseOnce("PUT /posts/:/patch", 400, "api.post.update_post.permissions_time_limit.app_error"),
    ],
  ])("sends the answer afresh when the draft %s", (_, spoil) =>
    withBot(function* (bot) {
      yield* showsProgress(bot);
      spoil(bot.fake);
      yield* bot.gateway.advance("10 seconds");
      expect(texts(bot.fake)).toEqual(["Looking. Found"]);
      expect(bot.fake.callsTo("POST /posts")).toHaveLength(2);
    }, working)(),
  );
});

describe("Mattermost: receiving", () => {
  it(
    "answers its own name in a thread, and no longer name, notice or webhook",
    withBot(function* ({ gateway, fake, heard }) {
      yield* fake.say("@waybill.two no, me@waybill no");
      yield* fake.say("@waybill joined", { type: "system_add_to_channel" });
      yield* fake.say("@waybill hook", { props: { from_webhook: "true" } });
      yield* fake.say(5);
      yield* fake.say("@Waybill hello");
      const asked = fake.posts.at(-1);
      yield* gateway.advance("1 second");
      yield* fake.say("and you, @waybill.", { root_id: ROOT });
      yield* gateway.advance("1 second");
      expect(heard()).toEqual(["hello", "and you, ."]);
      expect(fake.visible().map(({ threadId }) => threadId)).toEqual([asked.id, ROOT]);
    }),
  );

  it(
    "gives a webhook none of its maker's rights",
    withBot(
      function* ({ fake, hear, heard }) {
        yield* hear(fake.say("@waybill hook", { props: { from_webhook: "true" } }));
        yield* hear(fake.say("@waybill myself"));
        expect(heard()).toEqual(["myself"]);
      },
      { settings: { allowBots: true, groups: "allowlist", allowFrom: [PERSON] } },
    ),
  );

  it(
    "drops a tagged failure notice, but not the same words untagged",
    withBot(
      function* ({ gateway, fake, heard }) {
        yield* fake.say("@waybill failed", {
          props: { from_bot: "true", waybill_origin: gatewayFailureOrigin("missing_api_key") },
        });
        yield* fake.say("@waybill failed", { props: { from_bot: "true" } });
        yield* gateway.advance("5 seconds");
        expect([heard(), (yield* gateway.inbox)[0].reason]).toEqual([["failed"], "gateway_failure_echo"]);
      },
      { settings: { allowBots: true } },
    ),
  );

  it(
    "downloads a file",
    withBot(function* ({ gateway, fake, turns }) {
      yield* fake.say("", {
        channel_id: DM,
        metadata: { files: [{ id: ROOT, name: "a.png", mime_type: "image/png" }] },
      });
      yield* gateway.until(() => turns.length > 0);
      expect([turns[0].media[0].kind, String(yield* gateway.run(turns[0].media[0].content))]).toEqual([
        "image",
        "bytes",
      ]);
    }),
  );

  it(
    "notices a deaf socket, and reads what it missed once, in order, with none of the old history",
    withBot(function* ({ gateway, fake, heard }) {
      yield* fake.say("live", { channel_id: DM });
      yield* gateway.advance("5 minutes");
      expect(fake.socket.connections).toBe(1);
      fake.socket.deaf = true;
      yield* fake.say("@waybill first", { root_id: ROOT });
      for (let count = 0; count < 210; count++) yield* fake.say("chatter");
      yield* fake.say("@waybill second", { root_id: ROOT });
      yield* gateway.advance("70 seconds");
      yield* fake.say("direct", { channel_id: DM });
      // The first try at catching up fails.
      fake.refuseOnce("GET /channels/:/posts", 500, "app.post.get_posts.app_error");
      yield* gateway.advance("1 minute");
      expect(heard().filter((text) => text !== "direct")).toEqual(["live", "first", "second"]);
      expect(heard()).toContain("direct");
    }),
  );
});
