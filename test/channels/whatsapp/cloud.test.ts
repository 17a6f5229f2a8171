import { describe, expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as fc from "effect/FastCheck";
import whatsapp from "../../../src/channels/whatsapp/index.js";
import { toWhatsAppText } from "../../../src/channels/whatsapp/render.js";
import { literalDocument, parseMarkdown } from "../../../src/sdk/index.js";
import { conform } from "../../support/conform.js";
import { startBot } from "../../support/withBot.js";
import { ALICE, cloudPlatform, metaError, NUMBER_ID, spec } from "./cloudFake.js";

conform("The WhatsApp Cloud API", { channel: whatsapp, platform: cloudPlatform });

const start = (settings, options) =>
  startBot(whatsapp, cloudPlatform, { allowFrom: [`+${ALICE}`], ...settings }, options);

it.skipIf(!spec)("Meta's spec, as it is loaded, refuses a misspelt request", () => {
  const body = {
    messaging_product: "whatsapp",
    recipient_type: "individual",
    to: "1",
    type: "text",
    text: { bdy: "" },
  };
  expect(spec.request({ method: "POST", path: `/v25.0/${NUMBER_ID}/messages`, body })).not.toEqual([]);
});

describe("WhatsApp markup", () => {
  it.each([
    [
      "# Title\n**b** _i_ ~~s~~ `a*b*` [l](https://a.example/_x_)",
      "*Title*\n\n*b* _i_ ~s~ `a*b*` l (https://a.example/_x_)",
    ],
    ["2 * 3 * 4, snake_case_name, ~5 or so", "2 * 3 * 4, snake_case_name, ~5 or so"],
    ["\\*not bold\\* **a\\* b**", "∗not bold* *a∗ b*"],
    ["**2\\*3** *snake_case_name*", "*2*3* _snake_case_name_"],
    ["````\na ``` b\n````", "```\na ˋ`` b\n```"],
  ])("renders %j", (markdown, text) => expect(toWhatsAppText(parseMarkdown(markdown))).toBe(text));

  it.each([
    "_private and snake_case_name",
    "2*3*4 is ~5 to ~10",
    "rm *.ts *.js; f(*args, **kwargs)",
    "www.a.example/_x_ https://a.example/~b/_c_?d=*e*",
    "it`s `one\nand two`",
  ])("leaves %j as it is", (text) => expect(toWhatsAppText(literalDocument(text))).toBe(text));

  it("leaves no live markup in literal text, and changes nothing but markers", () => {
    const words = fc
      .array(fc.constantFrom("*", "_", "~", "`", " ", "a", "\n", "(", "😀"))
      .map((all) => `x ${all.join("")}x`);
    const check = (literal) => {
      const text = toWhatsAppText(literalDocument(literal));
      expect(text).not.toMatch(/(^|[\s(])([*_~`])(\S|\S.*\S)\2(?![axˋ])|```[\s\S]*```/m);
      expect(text.replace(/[∗＿∼ˋ]/g, (alike) => "*_~`"["∗＿∼ˋ".indexOf(alike)])).toBe(literal);
    };
    fc.assert(fc.property(words, check), { seed: 1, numRuns: 500 });
  });
});

describe("WhatsApp statuses", () => {
  it.scoped("accepted and then failed stays failed, through a late `sent`", () =>
    Effect.gen(function* () {
      const { gateway, fake, send } = yield* start();
      const { id } = yield* send({ text: "too late" });
      yield* gateway.webhook("bot", fake.status(fake.posts[0], "failed", [{ code: 131047 }]));
      yield* gateway.webhook("bot", fake.status(fake.posts[0], "sent"));
      const failure = { kind: "permission", message: expect.stringContaining("24 hours") };
      expect(yield* gateway.settled(id)).toMatchObject({ status: "failed", failure });
      expect(gateway.events.findLast(({ type }) => type === "intent").intent).toMatchObject({ id, status: "failed" });
    }),
  );

  it.scoped("settle a send whose answer was lost, with no resend", () =>
    Effect.gen(function* () {
      const { gateway, fake } = yield* start();
      fake.afterSend = () => "reset";
      const { id } = yield* gateway.submit({ account: "bot", to: ALICE, text: "once" });
      yield* gateway.advance("10 seconds");
      yield* gateway.webhook("bot", fake.status(fake.posts[0], "delivered"));
      yield* gateway.advance("5 minutes");
      expect(yield* gateway.settled(id)).toMatchObject({
        status: "sent",
        parts: [{ platformMessageId: "wamid.out1" }],
      });
      expect(fake.posts).toHaveLength(1);
    }),
  );
});

describe("WhatsApp Cloud API sends", () => {
  it.scoped("a template stands in for text only outside the 24-hour window, across a restart", () =>
    Effect.gen(function* () {
      const { gateway, fake, send } = yield* start({ template: { name: "update", language: "en" } });
      yield* send({ text: "one\n\ntwo" });
      yield* gateway.webhook("bot", yield* fake.say("hello"));
      yield* gateway.advance("1 second");
      yield* gateway.restart;
      for (const wait of ["23 hours", "1 hour"]) yield* Effect.zipRight(gateway.time.leap(wait), send({ text: wait }));
      expect(fake.posts.map(({ type }) => type)).toEqual(["template", "text", "text", "template"]);
      expect(fake.posts[0].template.components[0].parameters).toEqual([{ type: "text", text: "one two" }]);
    }),
  );

  it.scoped("choices become buttons, a list or words, and files take a form that WhatsApp shows", () =>
    Effect.gen(function* () {
      const { fake, send } = yield* start();
      for (const length of [3, 10, 11]) {
        yield* send({ text: "Pick", buttons: Array.from({ length }, (_, n) => ({ label: `L${n}`, value: `v${n}` })) });
      }
      const content = Buffer.from("bytes");
      yield* send({ text: "Listen", attachments: [{ kind: "voice", mimeType: "audio/ogg", content }] });
      yield* send({ text: "Look", attachments: [{ name: "a.csv", mimeType: "text/csv", content }] });
      const refused = yield* Effect.flip(send({ text: "See", attachments: [{ mimeType: "image/gif", content }] }));
      expect(refused.message).toContain("takes uploads only of");
      expect(fake.posts).toMatchObject([
        { interactive: { type: "button" } },
        { interactive: { type: "list" } },
        { text: { body: expect.stringContaining("L10") } },
        { text: { body: "Listen" } },
        { audio: { id: "777", voice: true } },
        { document: { caption: "Look", filename: "a.csv" } },
      ]);
    }),
  );

  it.scoped.each([
    [metaError(131026), "not_found", "not_sent"],
    [metaError(200, 403), "permission", "not_sent"],
    [metaError(131047, 200), "permission", "not_sent"],
    [metaError(131000, 500), "transient", "maybe_sent"],
    [metaError(999, 503), "transient", "maybe_sent"],
    [{ json: { messages: [] } }, "transient", "maybe_sent"],
  ])("classifies %j", ([answer, kind, certainty]) =>
    Effect.gen(function* () {
      const { fake, send } = yield* start({ onUnknown: "hold" });
      fake.answers.push(answer);
      const { failure } = yield* send({ text: "secret" });
      expect(failure).toMatchObject({ kind, certainty });
      expect(failure.message).not.toContain("secret");
    }),
  );

  it.scoped("wrong or missing credentials are named", () =>
    Effect.gen(function* () {
      expect((yield* start({ token: "old" }, { connects: false })).gateway.status("bot").reason).toContain(
        "access token",
      );
      expect((yield* start({ phoneNumberId: "1" }, { connects: false })).gateway.status("bot").reason).toContain(
        "phoneNumberId",
      );
      expect((yield* Effect.flip(start({ webhookSecret: undefined }))).message).toContain("webhookSecret");
    }),
  );
});

describe("WhatsApp webhooks", () => {
  it.scoped("answer the challenge only for the right token, and refuse a changed body", () =>
    Effect.gen(function* () {
      const { gateway, fake } = yield* start();
      const ask = (token) =>
        gateway.webhook("bot", {
          method: "GET",
          query: { "hub.mode": "subscribe", "hub.verify_token": token, "hub.challenge": "42" },
        });
      expect([yield* ask("verify-me"), yield* ask("guess")]).toMatchObject([
        { status: 200, body: "42" },
        { status: 401 },
      ]);
      const hook = yield* fake.say("hello");
      expect((yield* gateway.webhook("bot", { ...hook, body: hook.body.replace("hello", "hullo") })).status).toBe(401);
    }),
  );

  it.scoped("bring presses and people with no number, and pass over the rest", () =>
    Effect.gen(function* () {
      const { gateway, fake, turns } = yield* start({ dm: "open" });
      const { hook, message } = fake;
      const messages = [
        { id: 7 },
        message({ type: "system" }),
        message({ reaction: { message_id: "wamid.x", emoji: "👍" } }),
        message({ interactive: { list_reply: { id: "never offered", title: "L1" } } }),
        message({ button: { payload: "v1", text: "L1" } }),
      ];
      const forward = message({ text: { body: "/new" }, context: { forwarded: true } });
      const hidden = message({ from: undefined, from_user_id: "US.13491", text: { body: "who am I" } });
      for (const each of [
        hook({ messages: [message({ text: { body: "other" } })] }, "9"),
        hook({}),
        hook({ messages }),
        hook({ messages: [forward] }),
        hook({ messages: [hidden] }),
      ]) {
        expect((yield* gateway.webhook("bot", each)).status).toBe(200);
        yield* gateway.advance("3 seconds");
      }
      expect(turns.map(({ text }) => text)).toEqual(["v1", "[Forwarded message]", "who am I"]);
      expect(fake.posts.map(({ to, recipient }) => to ?? [recipient])).toEqual([
        `+${ALICE}`,
        `+${ALICE}`,
        ["US.13491"],
      ]);
      expect(yield* gateway.inbox).toHaveLength(9);
    }),
  );

  it.scoped("bring files, which are fetched from Meta alone", () =>
    Effect.gen(function* () {
      const { gateway, fake, turns } = yield* start();
      const audio = { id: "555", mime_type: "audio/ogg", voice: true };
      yield* gateway.webhook("bot", fake.hook({ messages: [fake.message({ audio })] }));
      yield* gateway.until(() => turns.length > 0);
      const [{ kind, content }] = turns[0].media;
      expect([kind, String(yield* gateway.run(content))]).toEqual(["voice", "bytes"]);
      fake.mediaUrl = "https://fbsbx.com.example/file";
      yield* Effect.flip(gateway.run(content));
      expect(fake.hosts).not.toContain("fbsbx.com.example");
    }),
  );
});
