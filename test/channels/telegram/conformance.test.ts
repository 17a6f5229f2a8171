import * as Effect from "effect/Effect";
import telegram from "../../../src/channels/telegram/index.js";
import { conform } from "../../support/conform.js";
import { ALICE, makeTelegramFake, TOKEN } from "./fake.js";

const subject = (config) => ({
  channel: telegram,
  platform: Effect.sync(() => {
    const fake = makeTelegramFake();
    fake.chat(ALICE.id).topics.add(7);
    const headers = { "x-telegram-bot-api-secret-token": config.webhookSecret };
    const hook = (body) => (config.mode === "webhook" ? { headers, body } : undefined);
    let presses = 0;
    return {
      transports: fake,
      config: { token: TOKEN, ...config },
      to: String(ALICE.id),
      threadId: "7",
      visible: () =>
        fake
          .visible(ALICE.id)
          .map(({ id, text, entities = [], html, threadId, replyTo, media, keyboard, poll, silent }) => ({
            id,
            native: [html, keyboard],
            mentions: entities.flatMap(({ user }) => (user ? String(user.id) : [])),
            text,
            silent,
            threadId: threadId?.toString(),
            replyToId: replyTo?.toString(),
            hasFile: media,
            hasButtons: keyboard,
            hasPoll: poll,
          })),
      reactions: () => fake.chat(ALICE.id).messages.flatMap(({ reaction }) => reaction ?? []),
      typing: () => fake.chat(ALICE.id).typing,
      violations: () => fake.violations,
      say: (text) => Effect.sync(() => hook(fake.say(text))),
      press: ({ token: data, message: { id } }) =>
        Effect.sync(() => {
          const message = { message_id: id, chat: { id: ALICE.id, type: "private" } };
          return hook(fake.push({ callback_query: { id: `press-${++presses}`, from: ALICE, message, data } }));
        }),
      menu: () => fake.commands.map(({ command }) => command),
    };
  }),
});

conform("Telegram, polling", subject({}));
conform("Telegram, by webhook", subject({ mode: "webhook", webhookSecret: "hush" }));
