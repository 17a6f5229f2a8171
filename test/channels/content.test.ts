// Each channel's kinds of message, as its translator reads them.
import { readFileSync } from "node:fs";
import { describe, expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import { changesIn } from "../../src/channels/bluebubbles/inbound.js";
import { fromMessage as fromDiscord } from "../../src/channels/discord/inbound.js";
import { render as discordRender } from "../../src/channels/discord/render.js";
import { makeContext as feishuContext } from "../../src/channels/feishu/context.js";
import { toEvent as fromFeishu } from "../../src/channels/feishu/inbound.js";
import { toEvent as fromGoogleChat } from "../../src/channels/googlechat/inbound.js";
import { toEvent as fromLine } from "../../src/channels/line/inbound.js";
import { toEvent as fromMattermost } from "../../src/channels/mattermost/inbound.js";
import { toEvent as fromTeams } from "../../src/channels/msteams/inbound.js";
import { fromHistory as fromTalk } from "../../src/channels/nextcloud-talk/inbound.js";
import { toEvent as fromQq } from "../../src/channels/qqbot/inbound.js";
import { toEvents as fromSignal } from "../../src/channels/signal/inbound.js";
import { toEvents as fromSlack } from "../../src/channels/slack/inbound.js";
import { toEvent as fromTelegram } from "../../src/channels/telegram/inbound.js";
import { deletedBy } from "../../src/channels/tlon/posts.js";
import { readStory } from "../../src/channels/tlon/story.js";
import { toDeletion as twitchDeletion } from "../../src/channels/twitch/inbound.js";
import { contentOf as fromBaileys } from "../../src/channels/whatsapp/linked/content.js";
import { toEvent as fromZaloPersonal, toDeletion as zaloDeletion } from "../../src/channels/zalo-personal/inbound.js";
import { agentTextOf, parseMarkdown } from "../../src/sdk/index.js";
import { specPath } from "../support/required.js";

const secret = Redacted.make("secret");
const anyText = expect.any(String);

/** Each case is a name, the platform's fields, and either the text for the agent or what the event must have. */
const reads = (platform, translate, cases) =>
  describe(platform, () => {
    it.each(cases)("%s", (_, fields, expected) => {
      const { message, ...event } = translate(fields);
      const read = { ...event, ...message, text: message && agentTextOf(message) };
      expect(read).toMatchObject(typeof expected === "string" ? { kind: "message", text: expected } : expected);
    });
  });

const telegram = ({ update = "message", ...fields }) =>
  fromTelegram(
    { update_id: 1, [update]: { message_id: 5, chat: { id: -9, type: "supergroup" }, from: { id: 7 }, ...fields } },
    { id: "1", username: "bot" },
  );
const photo = [{ file_id: "small" }, { file_id: "large" }];
const paragraph = (text) => ({ type: "paragraph", text });

reads("Telegram", telegram, [
  [
    "nested styles and code",
    {
      text: "very bold x=1",
      entities: [
        { type: "bold", offset: 0, length: 9 },
        { type: "italic", offset: 0, length: 4 },
        { type: "pre", offset: 10, length: 3, language: "py" },
      ],
    },
    "***very* bold** \n```py\nx=1\n```",
  ],
  [
    "a rich message",
    {
      rich_message: {
        blocks: [
          paragraph([{ type: "mention", text: "@Bot" }, " see ", { type: "url", text: "this", url: "https://a.test" }]),
          {
            type: "list",
            items: [
              { blocks: [paragraph("a")], value: 1 },
              { blocks: [paragraph("b")], has_checkbox: true },
            ],
          },
          { type: "table", cells: [[{ text: "h" }], [{ text: { type: "bold", text: "c" } }]] },
          { type: "collage", blocks: [{ type: "photo", photo }], caption: { text: "shot" } },
        ],
      },
    },
    {
      text: "see [this](https://a.test)\n\n1. a\n- [ ] b\n\n| h |\n| --- |\n| **c** |\n\nshot",
      mentioned: true,
      attachments: [{ ref: "large" }],
    },
  ],
  [
    "a reply to a photo",
    { text: "what?", reply_to_message: { message_id: 4, photo } },
    { quote: { attachments: [{ ref: "large" }] } },
  ],
  [
    "a hidden author's forward",
    { text: "hi", forward_origin: { sender_user_name: "Eve" } },
    { forwarded: { text: "hi", sender: { name: "Eve" } } },
  ],
  ["a story", { story: { id: 1 } }, { unreadable: "a shared story" }],
  ["an invoice", { invoice: { title: "Tea", currency: "EUR", total_amount: 350 } }, "[Invoice: Tea, 3.5 EUR]"],
  ["a malformed part", { text: "still here", poll: 7 }, "still here"],
  ["an edit", { update: "edited_message", text: "new" }, { kind: "edit", id: "5", text: "new" }],
  [
    "a channel's direct message",
    { text: "hi", direct_messages_topic: { topic_id: 7, user: { id: 7 } } },
    { target: { threadId: "dm:7" }, mentioned: true },
  ],
]);

const telegramSpec = specPath("telegram/api.min.json");
it.skipIf(!telegramSpec)("Telegram: of the fields that the Bot API lists, only service messages start nothing", () => {
  const { fields } = JSON.parse(readFileSync(telegramSpec, "utf8")).types.Message;
  const reasonFor = ({ name }) => telegram({ [name]: undefined, message_id: 5, chat: { id: 7 } }).reason;
  const isService = ({ description }) => /service message(?! is| for| to)/i.test(description.split(". ")[1] ?? "");
  const read = /^(users_shared|chat_shared|web_app_data|successful_payment|gift|unique_gift|gift_upgrade_sent)$/;
  expect(fields.filter((field) => isService(field) && !read.test(field.name) && !reasonFor(field))).toEqual([]);
  expect(fields.filter((field) => /Message is an? (?!service)/.test(field.description) && reasonFor(field))).toEqual(
    [],
  );
});

const section = (...elements) => ({ type: "rich_text_section", elements });
const words = (text, style?) => ({ type: "text", text, style });
reads(
  "Slack",
  (fields) =>
    fromSlack(
      { event_id: "Ev1", event: { type: "message", channel: "C1", ts: "2.000001", user: "U1", ...fields } },
      { self: "UBOT", replyInThread: true },
    )[0],
  [
    [
      "rich text",
      {
        text: "summary",
        blocks: [
          {
            type: "rich_text",
            elements: [
              section({ type: "user", user_id: "UBOT" }, words(" fix "), words("a*b", { code: true }), words("\n")),
              {
                type: "rich_text_list",
                style: "ordered",
                elements: [section({ type: "link", url: "https://a.test", text: "it" })],
              },
              { type: "rich_text_preformatted", elements: [words("<@UBOT>")] },
            ],
          },
        ],
      },
      { text: "fix `a*b`\n1. [it](https://a.test)\n```\n<@UBOT>\n```", mentioned: true },
    ],
    [
      "an app's card",
      { attachments: [{ title: "Down", title_link: "https://a.test", fields: [{ title: "Host", value: "db" }] }] },
      "[Down](https://a.test)\nHost: db",
    ],
    [
      "a shared message's file",
      {
        attachments: [
          { is_share: true, author_id: "U2", text: "look", files: [{ id: "F1", file_access: "check_file_info" }] },
        ],
      },
      { forwards: [{ text: "look", sender: { id: "U2" }, attachments: [{ ref: "id:F1" }] }] },
    ],
    ["an unknown block", { blocks: [{ type: "call" }] }, "[Slack block that cannot be read: call]"],
    [
      "an edit",
      {
        subtype: "message_changed",
        message: { ts: "1.000001", user: "U1", text: "new" },
        previous_message: { ts: "1.000001", text: "old" },
      },
      { kind: "edit", id: "1.000001", text: "new" },
    ],
    [
      "a new reply count",
      {
        subtype: "message_changed",
        message: { ts: "1.000001", user: "U1", text: "a" },
        previous_message: { ts: "1.000001", text: "a" },
      },
      { kind: "ignored" },
    ],
    [
      "a deletion",
      { subtype: "message_deleted", deleted_ts: "1.000001" },
      { kind: "delete", messageIds: ["1.000001"] },
    ],
  ],
);

const file = { id: "3", filename: "a.pdf", url: "https://cdn.test/a" };
reads(
  "Discord",
  (fields) =>
    fromDiscord({ id: "9", channel_id: "2", author: { id: "7" }, ...fields }, { kind: "direct", id: "2" }, "1"),
  [
    [
      "an embed",
      { embeds: [{ title: "Build", url: "https://a.test", fields: [{ name: "State", value: "red" }] }] },
      "[Build](https://a.test)\nState: red",
    ],
    ["names and emoji", { content: "<@8> <:ok:55>", mentions: [{ id: "8", username: "bo" }] }, "@bo (8) :ok:"],
    [
      "a forwarded file",
      { message_snapshots: [{ message: { attachments: [file] } }] },
      { forwards: [{ attachments: [{ ref: "2/9/3" }] }] },
    ],
    [
      "a reply to a file",
      { type: 19, content: "this", referenced_message: { id: "4", author: { id: "8" }, attachments: [file] } },
      { quote: { attachments: [{ ref: "2/4/3" }] } },
    ],
    ["nothing that is known", {}, { unreadable: anyText }],
  ],
);

it.each([
  ["[[1]](https://a.test/)", "[[1]](https://a.test/)"],
  ["[a\\*b](https://a.test/)", "[a*b](https://a.test/)"],
  ["[\\*a\\* \\]](https://a.test/)", "\\*a\\* \\] (<https://a.test/>)"],
])("Discord: no backslash is left in the label of %s", (markdown, sent) => {
  expect(discordRender.format(parseMarkdown(markdown), { body: {} }).text).toBe(sent);
});

const html = (content) => ({ contentType: "text/html", content });
reads(
  "Teams",
  (fields) =>
    fromTeams(
      {
        type: "message",
        id: "5",
        from: { id: "29:a" },
        recipient: { id: "28:b" },
        conversation: { id: "19:c" },
        ...fields,
      },
      "key",
      secret,
    ),
  [
    [
      "a titled link",
      { text: "the plan", attachments: [html('<p><a href="https://a.test">the plan</a></p>')] },
      "[the plan](https://a.test)",
    ],
    [
      "a quote of the bot",
      {
        text: '<quoted messageId="4"/> why?',
        entities: [{ quotedReply: { messageId: "4", senderId: "28:b", preview: "No." } }],
      },
      { text: "why?", mentioned: true, quote: { text: "No." } },
    ],
    [
      "a forward",
      {
        text: "theirs",
        attachments: [html('<blockquote itemtype="http://schema.skype.com/Forward"><p>theirs</p></blockquote>')],
      },
      { text: "", forwards: [{ text: "theirs" }] },
    ],
    ["an edit", { type: "messageUpdate", text: "new" }, { kind: "edit", id: "5" }],
    ["a deletion", { type: "messageDelete" }, { kind: "delete", messageIds: ["5"] }],
  ],
);

reads("WhatsApp, linked", (fields) => ({ kind: "message", message: fromBaileys(fields, { secret }) }), [
  [
    "a contact",
    { contactMessage: { displayName: "Bo", vcard: "BEGIN:VCARD\nitem1.TEL;waid=1:+1 555\nEND:VCARD" } },
    "[Contact: Bo, +1 555]",
  ],
  ["a poll", { pollCreationMessageV3: { name: "Tea?", options: [{ optionName: "Yes" }] } }, "[Poll: Tea? / Yes]"],
  [
    "a payment",
    { messageContextInfo: {}, sendPaymentMessage: {} },
    { unreadable: expect.stringContaining("sendPayment") },
  ],
  ["keys alone", { senderKeyDistributionMessage: {} }, { unreadable: undefined }],
]);

const revisions = new Map();
reads(
  "Signal",
  (fields) =>
    fromSignal(
      { method: "receive", params: { envelope: { sourceUuid: "u", timestamp: 9, ...fields } } },
      "+1",
      revisions,
    )[0],
  [
    ["styles", { dataMessage: { message: "a b", textStyles: [{ style: "MONOSPACE", start: 2, length: 1 }] } }, "a `b`"],
    [
      "a contact",
      { dataMessage: { contacts: [{ name: { given: "Bo" }, phone: [{ value: "+2" }] }] } },
      "[Contact: Bo, +2]",
    ],
    [
      "an edit",
      { editMessage: { targetSentTimestamp: 5, dataMessage: { message: "new" } } },
      { kind: "edit", id: "5:u" },
    ],
    [
      "the deletion of that edit",
      { timestamp: 10, dataMessage: { remoteDelete: { timestamp: 9 } } },
      { kind: "delete", messageIds: ["5:u"] },
    ],
  ],
);

reads(
  "Mattermost",
  (fields) =>
    fromMattermost(
      { id: "p", create_at: 1, channel_id: "c", user_id: "u", message: "", ...fields },
      { channelType: "D" },
      { bot: { id: "b", username: "bot" } },
    ),
  [
    [
      "an attachment",
      { props: { attachments: [{ title: "Down", fields: [{ title: "Count", value: 3 }] }] } },
      "Down\nCount: 3",
    ],
    [
      "a forward",
      {
        message: "link",
        metadata: { embeds: [{ data: { post: { channel_id: "d", user_id: "v", message: "theirs" } } }] },
      },
      { forwards: [{ text: "theirs", sender: { id: "v" } }] },
    ],
  ],
);

reads(
  "Google Chat",
  (fields) =>
    fromGoogleChat(
      { type: "MESSAGE", space: { name: "spaces/A" }, message: { name: "m", sender: { name: "users/1" }, ...fields } },
      "key",
    ),
  [
    [
      "a link",
      {
        text: "@App plan",
        formattedText: "<users/2> <https://a.test|plan>",
        annotations: [{ userMention: { user: { name: "users/2", type: "BOT" } } }],
      },
      "[plan](https://a.test)",
    ],
    [
      "a Drive file",
      { attachment: [{ contentName: "Plan", driveDataRef: { driveFileId: "7" } }] },
      { text: expect.stringMatching(/Plan.*id=7/) },
    ],
    [
      "a forward",
      { quotedMessageMetadata: { quoteType: "FORWARD", quotedMessageSnapshot: { text: "theirs", sender: "Bo" } } },
      { forwarded: { text: "theirs", sender: { name: "Bo" } } },
    ],
  ],
);

const quotes = { keep: () => Effect.void, find: () => Effect.succeed(undefined) };
reads(
  "LINE",
  (fields) =>
    Effect.runSync(fromLine({ type: "message", timestamp: 1, source: { groupId: "C1" }, ...fields }, 1, quotes)),
  [
    [
      "a member with no id",
      { message: { id: "5", type: "text", text: "hi", quotedMessageId: "4" } },
      { sender: { id: "anonymous:C1" }, quote: { messageId: "4" } },
    ],
    ["a new type", { message: { id: "5", type: "hologram" } }, { unreadable: expect.stringContaining("hologram") }],
    ["an unsent message", { type: "unsend", unsend: { messageId: "5" } }, { kind: "delete", messageIds: ["5"] }],
  ],
);

const feishu = ([message_type, content, more]) => {
  const message = {
    message_id: "om_5",
    create_time: "1",
    chat_id: "oc_1",
    chat_type: "p2p",
    message_type,
    content: JSON.stringify(content),
    ...more,
  };
  const event = { sender: { sender_type: "user", sender_id: { open_id: "ou_1" } }, message };
  return Effect.runSync(
    fromFeishu(
      undefined,
      JSON.stringify({ header: { event_id: "e", event_type: "im.message.receive_v1" }, event }),
      "ou_bot",
    ),
  );
};
reads("Feishu", feishu, [
  [
    "a post",
    [
      "post",
      {
        content: [[{ tag: "text", text: "run", style: ["bold"] }], [{ tag: "code_block", language: "GO", text: "x" }]],
      },
    ],
    "**run**\n```go\nx\n```",
  ],
  ["a place", ["location", { name: "Office", latitude: "1", longitude: "2" }], "[Location: Office, 1, 2]"],
  ["a reply", ["text", { text: "why?" }, { parent_id: "om_4" }], { quote: { messageId: "om_4" } }],
  ["merged forwards", ["merge_forward", "Merged and Forwarded Message"], { unreadable: "a set of forwarded messages" }],
]);

reads(
  "QQ",
  (fields) =>
    fromQq(
      {
        t: "C2C_MESSAGE_CREATE",
        d: { id: "m", timestamp: "", author: { user_openid: "u", username: "Bo" }, ...fields },
      },
      1,
      secret,
    ),
  [
    [
      "a quote",
      { content: "why?", message_type: 103, msg_elements: [{ content: "No." }] },
      { sender: { name: "Bo" }, quote: { text: "No." } },
    ],
    ["a card", { ark_data: { ark_name: "Map", fields: { address: "1 Main St" } } }, "[Card: Map]\n1 Main St"],
  ],
);

const chat = {
  id: 5,
  actorType: "users",
  actorId: "a",
  timestamp: 1,
  messageType: "comment",
  message: "",
  messageParameters: [],
};
reads(
  "Nextcloud Talk",
  (fields) => fromTalk({ ...chat, ...fields }, { token: "r" }, { botName: "bot", directRooms: [] }),
  [
    [
      "a file's caption",
      { message: "look", messageParameters: { file: { type: "file", name: "a.pdf" } } },
      "look\n[File that the bot cannot open: a.pdf]",
    ],
    [
      "an edit",
      { id: 6, messageType: "system", systemMessage: "message_edited", parent: { ...chat, message: "new" } },
      { kind: "edit", id: "5", text: "new" },
    ],
  ],
);

reads(
  "Zalo Personal",
  (fields) =>
    fromZaloPersonal(
      { type: 0, threadId: "7", isSelf: false, data: { msgId: 1, cliMsgId: 1, uidFrom: "7", ts: 1, ...fields } },
      "1",
    ),
  [
    [
      "a link",
      { msgType: "chat.recommended", content: { title: "Plan", href: "https://a.test" } },
      "Plan\nhttps://a.test",
    ],
    [
      "a place",
      { msgType: "chat.location.new", content: { params: '{"latitude":1,"longitude":2}' } },
      "[Location: 1, 2]",
    ],
  ],
);

it("Tlon: a story is Markdown, and a post that is set to null is deleted", () => {
  const story = [
    { inline: [{ bold: ["see"] }, " ", { link: { href: "https://a.test", content: "it" } }] },
    { block: { code: { code: "x", lang: "js" } } },
  ];
  expect(readStory(story).text).toBe("**see** [it](https://a.test)\n```js\nx\n```");
  expect(deletedBy({ nest: "chat/~zod/a", response: { post: { id: "1234", "r-post": { set: null } } } })).toEqual({
    place: "chat/~zod/a",
    id: "1.234",
  });
});

reads("Deletions and edits", (event) => event, [
  ["Twitch", twitchDeletion("frame", { message_id: "5" }), { kind: "delete", messageIds: ["5"] }],
  [
    "Zalo Personal",
    zaloDeletion({ threadId: "7", isGroup: true, data: { uidFrom: "8", content: { globalMsgId: 5 } } }),
    { kind: "delete", chatId: "group:7", senderId: "8", messageIds: ["5"] },
  ],
  ["BlueBubbles, unsent", changesIn({ guid: "G", dateEdited: 2 }, {})[0], { kind: "delete", messageIds: ["G"] }],
  [
    "BlueBubbles, edited",
    changesIn(
      { guid: "G", text: "new", dateEdited: 2, handle: { address: "+1" }, chats: [{ guid: "any;-;+1" }] },
      { mentionNames: [] },
    )[0],
    { kind: "edit", id: "G", text: "new" },
  ],
]);

it.effect("Feishu: merged forwards are fetched, and a failure costs only them", () =>
  Effect.gen(function* () {
    const event = feishu(["merge_forward", "Merged and Forwarded Message"]);
    const inner = {
      message_id: "om_2",
      upper_message_id: "om_5",
      msg_type: "text",
      sender: { id: "ou_2" },
      body: { content: '{"text":"theirs"}' },
    };
    const answering = (answer) => feishuContext(() => answer, "app").preflight(event);
    const { message } = yield* answering(Effect.succeed({ data: { items: [{ message_id: "om_5" }, inner] } }));
    expect(message).toMatchObject({ unreadable: undefined, forwards: [{ text: "theirs", sender: { id: "ou_2" } }] });
    expect(yield* answering(Effect.fail({ kind: "permission" }))).toBeUndefined();
  }),
);
