// The channel against `emulate`, a Slack that we did not write, over real HTTP on loopback and by the real clock.
import { afterAll, beforeAll, describe, expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Logger from "effect/Logger";
import * as Stream from "effect/Stream";
import { createEmulator } from "emulate";
import slack from "../../../src/channels/slack/index.js";
import { gatewayFailureOrigin } from "../../../src/domain/message/Origin.js";
import {
  Accounts,
  Gateway,
  MemoryStorage,
  Outbox,
  receiptOf,
  TransportsLive,
  withSendContext,
} from "../../../src/index.js";
import { serveWebhook } from "../../../src/layers/http/Hooks.js";
import { Http, maybeSent } from "../../../src/sdk/index.js";
import { ALL_SCOPES, SECRET, signed } from "./fake.js";

const TOKENS = {
  "xoxb-whole": { user: "bot", scopes: ALL_SCOPES },
  "xoxb-mute": { user: "bot", scopes: ["channels:history"] },
  "xoxp-ann": { user: "ann", scopes: [...ALL_SCOPES, "im:read"] },
};
const ROOM = "C000000001";

describe("Slack against emulate", () => {
  let emulator = null;
  beforeAll(async () => {
    const tokens = Object.entries(TOKENS).map(([token, grant]) => ({ token, ...grant }));
    const seed = { slack: { strict_scopes: true, users: [{ name: "bot" }, { name: "ann" }], tokens } };
    emulator = await createEmulator({ service: "slack", port: 0, hostname: "127.0.0.1", seed });
  });
  afterAll(() => emulator.close());

  const asAnn = (method, params = {}) =>
    Effect.promise(async () => {
      const request = {
        method: "POST",
        headers: { authorization: "Bearer xoxp-ann" },
        body: new URLSearchParams(params),
      };
      return (await fetch(`${emulator.url}/api/${method}`, request)).json();
    });
  const newThread = Effect.map(asAnn("chat.postMessage", { channel: ROOM, text: "root" }), ({ ts }) => ts);
  const replies = (ts) =>
    Effect.map(asAnn("conversations.replies", { channel: ROOM, ts }), ({ messages }) => messages.slice(1));
  const request = (fields) => ({ account: "bot", to: ROOM, ...fields });
  const send = (fields) => Effect.flatMap(Outbox, (outbox) => outbox.send(request(fields)));

  /** The first call of this method is carried out, and its answer lost. */
  const losing = (method) => {
    let lost = false;
    const lose = ({ url }) => url.endsWith(`/${method}`) && !lost;
    return Layer.effect(
      Http,
      Effect.map(Http, (http) => ({
        ...http,
        request: (call) =>
          Effect.tap(http.request(call), () => {
            if (!lose(call)) return Effect.void;
            lost = true;
            return maybeSent("reset");
          }),
      })),
    );
  };

  const live =
    (body, { token = "xoxb-whole", lose, run } = {}) =>
    () => {
      const bot = {
        channel: slack,
        token,
        apiUrl: `${emulator.url}/api`,
        webhookSecret: SECRET,
        groups: "open",
        pacing: "off",
      };
      const gateway = Gateway.layerCore({ accounts: { bot }, agents: run && { main: { run } } }).pipe(
        Layer.provide(losing(lose)),
        Layer.provideMerge(Layer.merge(MemoryStorage, TransportsLive)),
      );
      return Effect.gen(body).pipe(
        Effect.provide(gateway),
        Effect.provide(Logger.remove(Logger.defaultLogger)),
        Effect.runPromise,
      );
    };

  it(
    "reacts, and a repeat is done too",
    live(function* () {
      const messageId = yield* newThread;
      for (const _ of [1, 2]) expect((yield* send({ reaction: { messageId, emoji: "🎉" } })).status).toBe("sent");
      const { messages } = yield* asAnn("conversations.replies", { channel: ROOM, ts: messageId });
      expect(messages[0].reactions).toMatchObject([{ name: "tada", count: 1 }]);
    }),
  );

  it(
    "posts in a thread with buttons and an origin, then edits and deletes",
    live(function* () {
      const threadId = yield* newThread;
      const origin = gatewayFailureOrigin("missing_api_key");
      const receipt = receiptOf(
        yield* send({ threadId, text: "**Hi** <!here>", origin, buttons: [{ label: "Go", value: "go" }] }),
      );
      expect(yield* replies(threadId)).toMatchObject([
        {
          ts: receipt.primaryPlatformMessageId,
          text: "*Hi* &lt;!here&gt;",
          blocks: [{ type: "rich_text" }, { type: "actions" }],
          metadata: { event_payload: origin },
        },
      ]);
      yield* withSendContext(request({ threadId, text: "Changed" }), (context) => context.edit(receipt));
      expect(yield* replies(threadId)).toMatchObject([{ text: "Changed", metadata: { event_payload: origin } }]);
      yield* withSendContext(request({ threadId, text: "Changed" }), (context) => context.delete(receipt));
      expect(yield* replies(threadId)).toEqual([]);
    }),
  );

  it(
    "finds a post to a person whose answer was lost",
    live(
      function* () {
        const { user_id } = yield* asAnn("auth.test");
        const receipt = receiptOf(yield* send({ to: user_id, text: "once" }));
        const { channels } = yield* asAnn("conversations.list", { types: "im" });
        const { messages } = yield* asAnn("conversations.history", { channel: channels[0].id });
        expect(messages).toMatchObject([{ text: "once", ts: receipt.primaryPlatformMessageId }]);
      },
      { lose: "chat.postMessage" },
    ),
  );

  it(
    "finds an upload in a thread whose answer was lost, and downloads it for the agent",
    live(
      function* () {
        const threadId = yield* newThread;
        const receipt = receiptOf(
          yield* send({ threadId, attachments: [{ name: "a.txt", content: Buffer.from("abc") }] }),
        );
        const shared = yield* replies(threadId);
        expect(shared).toMatchObject([{ files: [{ id: receipt.primaryPlatformMessageId, name: "a.txt", size: 3 }] }]);

        const accounts = yield* Accounts;
        const { account } = yield* accounts.get("bot");
        const event = {
          ...shared[0],
          channel: ROOM,
          user: "U0ANN",
          bot_id: undefined,
          text: `<@${account.connection.status().identity}>`,
        };
        const { headers, body } = signed(
          JSON.stringify({ type: "event_callback", event_id: "Ev1", event }),
          Date.now(),
        );
        yield* serveWebhook(accounts, "bot", {
          method: "POST",
          headers,
          query: new URLSearchParams(),
          body: Buffer.from(body),
        });
        const all = yield* Effect.repeat(replies(threadId), { until: (messages) => messages.length > 1 });
        expect(all[1].text).toBe("It says abc");
      },
      {
        lose: "files.completeUploadExternal",
        run: ({ media }) => Stream.map(media[0].content, (bytes) => ({ type: "final", text: `It says ${bytes}` })),
      },
    ),
  );

  it(
    "names a missing scope and its remedy",
    live(
      function* () {
        const { failure } = yield* send({ text: "hi" });
        expect(failure).toMatchObject({ kind: "permission", message: expect.stringContaining("Add chat:write under") });
        // The emulator lists no scopes at login, so the refusal is all there is to go by.
        const { connection } = (yield* (yield* Accounts).get("bot")).account;
        yield* connection.probe;
        expect(connection.status().warnings).toEqual([expect.stringContaining("Nothing can be sent")]);
      },
      { token: "xoxb-mute" },
    ),
  );
});
