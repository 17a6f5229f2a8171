import { createHash } from "node:crypto";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import web from "../../../src/channels/web/index.js";
import { ChatItem } from "../../../src/channels/web/protocol.js";
import { AccountHost } from "../../../src/sdk/index.js";
import { conform, enteredIn } from "../../support/conform.js";

const SECRET = "a-visitor-s-own-random-secret-0123456789";
const VISITOR = `anon-${createHash("sha256").update(SECRET).digest("hex").slice(0, 32)}`;

/** The platform is the gateway's own store, so the visitor's history is read back from it after each write. */
const platform = Effect.sync(() => {
  let [entries, typing, posts] = [[], 0, 0];
  const observed = (host) => {
    const reread = Effect.map(host.chats.log(VISITOR, ChatItem, 0).read({}, 1000), (found) => {
      entries = found.toSorted((a, b) => a.position - b.position);
    });
    const log = (...args) => {
      const real = host.chats.log(...args);
      const write = (id, update) =>
        Effect.tap(real.write(id, update), (entry) => {
          if (entry?.value.typingUntil) typing++;
          return reread;
        });
      return { ...real, write };
    };
    return { ...host, chats: { ...host.chats, log } };
  };
  const post = (body) =>
    Effect.sync(() => ({ headers: { authorization: `Bearer ${SECRET}` }, body: { id: `m${++posts}`, ...body } }));
  const messages = () => entries.map(({ id, value }) => ({ id, ...value })).filter(({ deleted }) => !deleted);
  return {
    config: {},
    channel: {
      ...web,
      layer: (config) => Layer.provide(web.layer(config), Layer.effect(AccountHost, Effect.map(AccountHost, observed))),
    },
    to: VISITOR,
    visible: () =>
      messages()
        .filter(({ from }) => from === "bot")
        .map((seen) => ({
          ...seen,
          hasFile: seen.files,
          hasButtons: seen.buttons,
          native: [seen.card, seen.selects, seen.buttons],
        })),
    reactions: () => messages().flatMap(({ reactions = [] }) => reactions),
    typing: () => typing,
    say: (text) => post({ text }),
    press: ({ token, message }) => post({ press: { token, messageId: message.id } }),
    submit: (entries, { form }) =>
      post({ press: { token: form.token, messageId: messages()[0].id, values: enteredIn(form, entries) } }),
  };
});

conform("web", { channel: web, platform });
