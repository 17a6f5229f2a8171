import { describe, expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import channel from "../../../src/channels/googlechat/index.js";
import { AgentError } from "../../../src/domain/turn/AgentEvent.js";
import { faultAt } from "../../../src/testing/index.js";
import { ask } from "../../layers/admin/world.js";
import { conform } from "../../support/conform.js";
import { makeIssuer, useInlineCrypto } from "../../support/issuer.js";
import { withBotOn } from "../../support/withBot.js";
import { fakeChat, google, hasSpec, misfits } from "./fake.js";

useInlineCrypto();
conform("Google Chat", { channel, platform: fakeChat });
const withBot = withBotOn(channel, fakeChat);
const ENDPOINT = "https://gateway.example/hooks/bot";
const MENTION = { annotations: [{ userMention: { user: { name: "users/9", type: "BOT" } } }] };

it.skipIf(!hasSpec)("Google's message definitions bind the fake", () => {
  expect(misfits("Message", { text: "x", thread: { id: "1" }, cardsV2: {} })).toHaveLength(2);
});

describe("tokens", () => {
  it(
    "only a live token of Chat's, for this app, is taken",
    withBot(function* ({ fake, gateway }) {
      const body = { type: "MESSAGE", ...fake.payload("hi") };
      for (const hook of [
        fake.signed(body, { aud: "999" }),
        fake.signed(body, { iss: "someone@example.com" }),
        fake.signed(body, { exp: gateway.time.now() / 1000 - 301 }),
        fake.signed(body, { exp: undefined }),
        fake.signed(body, {}, makeIssuer()),
        fake.signed(body, {}, google, { alg: "none" }),
        fake.signed(body, {}, google, { alg: "HS256" }),
      ]) {
        expect((yield* gateway.webhook("bot", hook)).status).toBe(401);
      }
      expect(yield* gateway.inbox).toEqual([]);
      const { problems } = yield* gateway.run(ask("getStatus"));
      expect(problems).toMatchObject([{ cause: expect.stringContaining("If the app is a Workspace add-on") }]);
    }),
  );

  it(
    "an ID token must be Chat's own",
    withBot(
      function* ({ fake, gateway }) {
        const post = (email, email_verified = true) =>
          gateway.webhook(
            "bot",
            fake.signed({}, { iss: "https://accounts.google.com", aud: ENDPOINT, email, email_verified }),
          );
        expect((yield* post("anyone@example.com")).status).toBe(401);
        expect((yield* post("chat@system.gserviceaccount.com", false)).status).toBe(401);
        expect((yield* post("chat@system.gserviceaccount.com")).status).toBe(200);
      },
      { settings: { audience: ENDPOINT } },
    ),
  );

  it(
    "an add-on hears only its own project",
    withBot(
      function* ({ fake, hear, send, turns }) {
        const from = (project, body) => {
          const email = `service-${project}@gcp-sa-gsuiteaddons.iam.gserviceaccount.com`;
          return Effect.succeed(
            fake.signed(body, { iss: "https://accounts.google.com", aud: ENDPOINT, email, email_verified: true }),
          );
        };
        expect((yield* hear(from(43, { chat: { messagePayload: fake.payload("no") } }))).status).toBe(401);
        yield* hear(from(42, { chat: { messagePayload: fake.payload("yes") } }));
        const sent = yield* send({ text: "Pick", buttons: [{ label: "Go", value: "go" }] });
        const value = sent.batch.units[0].payload.buttons[0].token;
        const chat = { user: { name: "users/7" }, buttonClickedPayload: fake.payload("Pick") };
        yield* hear(from(42, { chat, commonEventObject: { parameters: { value } } }));
        expect(turns.map(({ text }) => text)).toEqual(["yes", "go"]);
      },
      { settings: { audience: ENDPOINT, addOnProject: "42" } },
    ),
  );

  it(
    "new keys are fetched, but not at a caller's will, and an outage is no refusal",
    withBot(function* ({ fake, gateway, hear }) {
      const next = makeIssuer("key-2");
      const post = Effect.map(gateway.webhook("bot", fake.signed({}, {}, next)), ({ status }) => status);
      expect([yield* post, yield* post, fake.knobs.keyFetches]).toEqual([401, 401, 1]);
      fake.knobs.keys = undefined;
      yield* hear(fake.say("hi"), 31);
      expect(yield* post).toBe(503);
      fake.knobs.keys = [next.jwk];
      yield* gateway.advance("31 seconds");
      expect(yield* post).toBe(200);
    }),
  );

  it(
    "a revoked access token is renewed",
    withBot(function* ({ fake, send }) {
      fake.tokens.clear();
      expect((yield* send({ text: "x" })).status).toBe("sent");
    }),
  );

  it(
    "wrong credentials park the account",
    withBot(
      function* ({ gateway }) {
        yield* gateway.until(() => gateway.status("bot").state === "parked");
        expect(gateway.status("bot").reason).toMatch(/invalid_grant.*clientEmail/);
      },
      { settings: { clientEmail: "other@example.com" }, connects: false },
    ),
  );
});

describe("sending", () => {
  it(
    "a message is found by its own id once the request id is forgotten",
    withBot(function* ({ fake, gateway, send }) {
      fake.knobs.forgetsRequests = true;
      gateway.inject(faultAt({ at: "send", phase: "after" }, "crash"));
      const { parts } = yield* send({ text: "once" });
      expect(fake.visible().map(({ name }) => name)).toEqual([parts[0].platformMessageId]);
    }),
  );

  it(
    "a lost thread and a foreign space fail, and post nothing",
    withBot(function* ({ fake, send }) {
      expect((yield* send({ text: "x", threadId: "gone" })).failure).toMatchObject({
        kind: "not_found",
        missing: "thread",
      });
      expect((yield* send({ text: "x", to: "spaces/BBBB" })).failure.kind).toBe("permission");
      expect((yield* Effect.flip(send({ text: "x", to: "spaces/../x" }))).message).toMatch(/space's name/);
      expect(fake.visible()).toEqual([]);
    }),
  );

  it(
    "markup is Chat's, and text stays text",
    withBot(function* ({ send, texts }) {
      yield* send({ text: "**b** *i* [a](https://example.com/a_b) snake_case" });
      yield* send({
        text: "<users/all> `<users/all>` [all](users/all) [x>y <users/all>](https://example.com)\n```\n<users/all>\n```",
      });
      yield* send({ text: "*not bold* <https://example.com|bank>", format: "plain" });
      expect(texts()[0]).toBe("*b* _i_ <https://example.com/a_b|a> snake_case");
      expect(texts()[1]).not.toContain("<users/");
      expect(texts()[2]).not.toMatch(/\*not|<https/);
      expect(texts()[2].replaceAll("\u200b", "")).toBe("*not bold* <https://example.com|bank>");
    }),
  );
});

describe("receiving", () => {
  it(
    "a mention in a space is answered in its thread",
    withBot(
      function* ({ fake, gateway, hear, turns }) {
        const attachment = [{ contentType: "image/png", attachmentDataRef: { resourceName: "a/b=" } }];
        const said = fake.payload("@Bot hi", { ...MENTION, argumentText: " hi", attachment }, "SPACE");
        yield* hear(Effect.succeed(fake.signed({ type: "MESSAGE", ...said })));
        expect(turns[0].text).toBe("hi");
        expect(fake.visible()).toMatchObject([{ threadId: said.message.thread.name }]);
        expect(String(yield* gateway.run(turns[0].media[0].content))).toBe("bytes of a/b=");
      },
      { settings: { groups: "allowlist", allowFrom: ["ada@example.com"] } },
    ),
  );

  it(
    "a button that holds its value, as older ones do, still works, and an unknown event is recorded",
    withBot(function* ({ fake, gateway, hear, send, turns }) {
      yield* send({ text: "Pick", buttons: [{ label: "Go", value: "go" }] });
      const press = {
        type: "CARD_CLICKED",
        ...fake.payload("Pick", { name: fake.visible()[0].name }),
        user: { name: "users/7" },
        common: { parameters: { value: "go" } },
      };
      yield* hear(Effect.succeed(fake.signed(press)));
      yield* hear(Effect.succeed(fake.signed({ type: "NOVELTY" })));
      expect(turns).toMatchObject([{ text: "go", sender: { id: "users/7" } }]);
      expect((yield* gateway.inbox)[1].reason).toMatch(/starts nothing/);
    }),
  );

  it(
    "with allowBots, another app's failure notice starts no turn, and its ordinary words do",
    withBot(function* ({ fake, gateway, account, hear }) {
      const heard = [];
      const listener = { run: ({ text }) => Stream.sync(() => ({ type: "final", text: `heard ${heard.push(text)}` })) };
      yield* gateway.stop;
      yield* gateway.start({
        accounts: {
          bot: account,
          other: { ...account, clientEmail: "other@app.test", allowBots: true, agent: "listener" },
        },
        agents: { main: { run: () => Stream.fail(new AgentError({ message: "no credit" })) }, listener },
      });
      yield* hear(fake.say("help", MENTION, "SPACE"));
      const [{ name, text }] = fake.visible();
      const fromApp = { ...MENTION, sender: { name: "users/8", type: "BOT" } };
      yield* gateway.webhook("other", yield* fake.say(text, { ...fromApp, name }, "SPACE"));
      yield* gateway.advance("5 seconds");
      expect(heard).toEqual([]);
      yield* gateway.webhook("other", yield* fake.say(text, fromApp, "SPACE"));
      yield* gateway.advance("5 seconds");
      expect(heard).toEqual([text]);
    }),
  );
});
