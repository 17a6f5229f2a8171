import { da, parse, scot, valid } from "@urbit/aura";
import * as Effect from "effect/Effect";
import * as Mailbox from "effect/Mailbox";
import * as Schema from "effect/Schema";
import * as Stream from "effect/Stream";

const ME = "~sampel-palnet";
export const PEER = "~zod";
export const NEST = "chat/~nec/general";
export const CLUB = "0v4.00000.qd3d2.qa7ha.hd6k1.p4t0c";

// The ship's own parsers take exactly these shapes.
const { Struct, Union, Null, String: Text } = Schema;
const Inlines = Schema.Array(Schema.suspend(() => Inline));
const Inline = Union(
  Text,
  ...["bold", "italics", "strike", "blockquote"].map((name) => Struct({ [name]: Inlines })),
  ...["inline-code", "code", "ship"].map((name) => Struct({ [name]: Text })),
  Struct({ break: Null }),
  Struct({ link: Struct({ href: Text, content: Text }) }),
);
const Block = Union(
  Struct({ rule: Null }),
  Struct({ code: Struct({ code: Text, lang: Text.pipe(Schema.filter((lang) => valid("tas", lang))) }) }),
  Struct({ header: Struct({ tag: Text.pipe(Schema.pattern(/^h[1-6]$/)), content: Inlines }) }),
  Struct({ image: Struct({ src: Text, alt: Text, width: Schema.Int, height: Schema.Int }) }),
);
const Story = Schema.Array(Union(Struct({ inline: Inlines }), Struct({ block: Block })));
export const isStory = Schema.is(Story);
const Reply = Struct({ content: Story, author: Schema.Literal(ME), sent: Schema.Int, blob: Null });
const isReply = Schema.is(Reply);
const isEssay = Schema.is(Struct({ ...Reply.fields, kind: Schema.Literal("/chat"), meta: Null }));

const wordsOf = (node) =>
  typeof node === "string"
    ? node
    : Object.values(node ?? { break: "\n" })
        .map(wordsOf)
        .join("");
const bare = (id) => id.replaceAll(".", "");

export const makeUrbit = (now, { place = PEER } = {}) => {
  const messages = [];
  const reactions = [];
  const pokes = [];
  const violations = [];
  const channels = new Map();
  let session = 0;

  const give = (channel, answer) => {
    if (++channel.lastEvent - channel.acknowledged > 50 && channel.open) violations.push("the channel is clogged");
    channel.events.unsafeOffer(`id: ${channel.lastEvent}\ndata: ${JSON.stringify(answer)}\n\n`);
  };
  const stored = ({ id, place, essay, parent, revision, deleted }) => {
    const seal = { id: place === NEST ? bare(id) : id };
    if (deleted) return { ...seal, author: essay.author, type: "tombstone" };
    if (parent) return { seal, "reply-essay": essay };
    const replies = messages.filter((reply) => reply.parent === id).map((reply) => [reply.id, stored(reply)]);
    return { seal: { ...seal, replies: Object.fromEntries(replies) }, essay, revision };
  };
  const update = (message) => {
    const { id, place, essay, parent } = message;
    if (place === NEST) {
      const change = parent
        ? { reply: { id: bare(id), "r-reply": { set: stored(message) } } }
        : { set: stored(message) };
      return { nest: place, response: { post: { id: bare(parent ?? id), "r-post": change } } };
    }
    const response = parent ? { reply: { id, delta: { add: { "reply-essay": essay } } } } : { add: { essay } };
    return { whom: place, id: parent ?? id, response };
  };
  const nextTime = () => scot("ud", da.fromUnix(now()) + BigInt(messages.length));
  const announce = (message) => {
    for (const channel of channels.values()) {
      const id = channel.subscriptions[message.place === NEST ? "channels" : "chat"];
      if (id) give(channel, { id, response: "diff", json: update(message) });
    }
  };
  const add = (fields) => {
    const message = { id: nextTime(), at: now(), ...fields };
    if (!messages.some(({ id }) => id === message.id)) messages.push(message);
    announce(message);
    return message.id;
  };
  const hear = (content, { where = place, parent, author = PEER, ...more } = {}) =>
    add({
      place: where,
      parent,
      essay: { content, author, sent: now(), ...more },
      ...(where !== NEST && { id: `${PEER}/${nextTime()}` }),
    });

  /** True if the app takes it. */
  const act = (target, id, parent, action) => {
    if (parent && !messages.some((message) => message.id === parent)) return false;
    if (action["add-react"]) return reactions.push(action["add-react"]) > 0;
    const essay = target === NEST ? action.add : action.add[parent ? "reply-essay" : "essay"];
    if (!(parent ? isReply : isEssay)(essay) || JSON.stringify(essay).length > 256_000) return !violations.push(essay);
    return Boolean(add({ place: target, parent, essay, ...(id && { id }) }));
  };
  const poke = ({ app, mark, json }) => {
    pokes.push({ app, mark, json });
    const isClub = mark === "chat-club-action-2" && json.id === CLUB && valid("uv", json.diff.uid);
    if (isClub && json.diff.delta.team) return json.diff.delta.team.ship === ME;
    if (app === "chat" && (mark === "chat-dm-action-2" || isClub)) {
      const { id, delta } = isClub ? json.diff.delta.writ : json.diff;
      const chat = json.ship ?? json.id;
      if (!valid("ud", id.split("/")[1])) return !violations.push(id);
      return delta.reply ? act(chat, delta.reply.id, id, delta.reply.delta) : act(chat, id, undefined, delta);
    }
    if (mark !== "channel-action-2" || json.channel.nest !== NEST) return false;
    const { post } = json.channel.action;
    return act(NEST, undefined, post.reply?.id, post.reply?.action ?? post);
  };

  const put = (uid, actions) => {
    if (!channels.has(uid)) {
      channels.set(uid, { events: Effect.runSync(Mailbox.make()), subscriptions: {}, lastEvent: 0, acknowledged: 0 });
    }
    const channel = channels.get(uid);
    for (const action of actions) {
      const { id } = action;
      if (action.action === "ack") channel.acknowledged = action["event-id"];
      else if (action.ship !== ME.slice(1)) violations.push(action);
      else if (action.action === "poke")
        give(channel, { id, response: "poke", ...(poke(action) ? { ok: "ok" } : { err: JSON.stringify(action) }) });
      else {
        channel.subscriptions[action.app] = id;
        give(channel, { id, response: "subscribe", ok: "ok" });
      }
    }
    return { status: 204 };
  };

  const scry = (path) => {
    const tops = (inChannel) => messages.filter((message) => !message.parent && (message.place === NEST) === inChannel);
    const byId = (list) => Object.fromEntries(list.map((message) => [message.id, stored(message)]));
    const [, app, since] = /^\/(chat\/v4|channels\/v6)\/changes\/(.+)$/.exec(path) ?? [];
    if (since) {
      const changed = ({ id }) =>
        messages.some((m) => (m.parent ?? m.id) === id && m.at >= da.toUnix(parse("da", since)));
      return app === "chat/v4"
        ? Object.fromEntries(
            [PEER, CLUB].map((chat) => [chat, byId(tops(false).filter((one) => one.place === chat && changed(one)))]),
          )
        : { [NEST]: byId(tops(true).filter(changed)) };
    }
    if (path === "/chat/dm/invited") return [];
    const writ = tops(false).find(
      ({ id, place }) => path === `/chat/v4/${place === CLUB ? "club" : "dm"}/${place}/writs/writ/id/${id}`,
    );
    if (writ) return stored(writ);
    if (path.startsWith(`/channels/v5/${NEST}/posts/newest/`)) return { posts: byId(tops(true)) };
    return tops(true)
      .filter(({ id }) => path === `/channels/v5/${NEST}/posts/post/${id}`)
      .map(stored)[0];
  };

  const http = ({ method, url: { pathname }, headers, body }) =>
    Effect.sync(() => {
      const cookie = `urbauth-${ME}=0v${session}`;
      if (pathname === "/~/login") {
        return body.password === "lidlut-tabwed"
          ? { status: 204, headers: { "set-cookie": `${cookie}; Path=/` } }
          : { status: 400 };
      }
      if (headers.cookie !== cookie) return { status: 403 };
      if (pathname.startsWith("/~/scry/")) {
        const json = scry(pathname.slice("/~/scry".length, -".json".length));
        return json ? { json } : { status: 404 };
      }
      if (method === "PUT") return put(pathname, body);
      for (const [uid, channel] of channels) channel.open = uid === pathname;
      const heartbeat = Stream.as(Stream.tick("20 seconds"), ":\n");
      return { stream: Stream.merge(Mailbox.toStream(channels.get(pathname).events), heartbeat) };
    });

  const threadId = hear([{ inline: ["a topic"] }]);
  messages[0].essay.sent -= 60_000;
  return {
    transports: { http },
    config: { apiUrl: "https://ship.test", token: "lidlut-tabwed" },
    to: place,
    threadId,
    hear,
    pokes,
    edit: (id, content) => {
      const message = messages.find((one) => one.id === id);
      announce(Object.assign(message, { essay: { ...message.essay, content }, revision: "1", at: now() }));
    },
    /** Tells no subscriber. */
    remove: (words) =>
      Object.assign(
        messages.find(({ essay }) => essay.content[0].inline[0] === words),
        { deleted: true, at: now() },
      ),
    endSessions: () => session++,
    say: (text) => Effect.sync(() => void hear([{ inline: [text] }])),
    visible: () =>
      messages
        .filter(({ essay }) => essay.author === ME)
        .map(({ essay: { content }, parent, place }) => ({
          text: content.map(wordsOf).join("\n"),
          threadId: parent,
          mentions: content
            .flatMap(({ inline = [] }) => inline.flatMap(({ ship }) => ship ?? []))
            .map((ship) => (place === CLUB ? `${CLUB}/${ship}` : ship)),
          hasFile: content.some(({ block }) => block?.image),
        })),
    reactions: () => reactions,
    violations: () => violations,
  };
};
