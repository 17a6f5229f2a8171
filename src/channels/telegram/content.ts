// What a Telegram message says and carries.
import { Md, type MessageAttachment } from "../../sdk/index.js";
import type { Bot } from "./api.js";
import { attachmentOf } from "./files.js";
import { readRichMessage } from "./richMessage.js";
import type { Content, Entity } from "./updates.js";

/** Amounts are in the currency's smallest unit. Telegram Stars have no fraction. */
const price = ({ currency, total_amount }: { currency: string; total_amount: number }): string => {
  const isDecimal = currency !== "XTR" && /^[A-Z]{3}$/.test(currency);
  const format = isDecimal ? new Intl.NumberFormat("en", { style: "currency", currency }) : undefined;
  return `${total_amount / 10 ** (format?.resolvedOptions().maximumFractionDigits ?? 0)} ${currency}`;
};

const fullName = (person: { first_name?: string; last_name?: string }): string =>
  Md.join(" ", [person.first_name, person.last_name]);

/** A description of what is neither text nor a file, such as a sticker or a place. */
const describe = (content: Content): string => {
  const { sticker, location, venue, contact, poll, dice, checklist, game, invoice, web_app_data: form } = content;
  const { successful_payment: payment, users_shared: shared, chat_shared: chat, giveaway } = content;
  if (sticker) return Md.describe("Sticker", sticker.emoji);
  if (location || venue)
    return Md.location({ name: venue?.title, address: venue?.address, ...(location ?? venue?.location) });
  if (contact) return Md.describe("Contact", Md.join(" ", [fullName(contact), contact.phone_number]));
  if (poll) {
    const options = poll.options.map(({ text }) => text);
    return Md.lines(Md.poll(poll.question, options), poll.description);
  }
  if (dice) return Md.describe("Dice", Md.join(" ", [dice.emoji, dice.value?.toString()]));
  if (checklist) {
    const tasks = checklist.tasks.map(({ text, completion_date: done }) => Md.task(text, Boolean(done)));
    return Md.lines(Md.describe("Checklist", checklist.title), ...tasks);
  }
  if (game) return Md.describe("Game", game.title, game.description);
  if (invoice) return Md.describe("Invoice", invoice.title, invoice.description, price(invoice));
  if (payment) return Md.describe("Payment", price(payment));
  if (giveaway) return Md.describe("Giveaway", giveaway.prize_description);
  if (form) return Md.describe("Mini App data", form.button_text, form.data);
  if (chat) return Md.describe("Shared chat", chat.title, String(chat.chat_id));
  return Md.lines(
    ...(shared?.users ?? []).map((user) => Md.describe("Shared user", fullName(user), String(user.user_id))),
  );
};

const STYLES = new Map([
  ["bold", Md.bold],
  ["italic", Md.italic],
  ["strikethrough", Md.strike],
]);

const styleOf = (text: string, { type, offset: start, length, url, language }: Entity): Md.Span | undefined => {
  const span = (write: Md.Span["write"]): Md.Span => ({ start, length, write });
  if (type === "text_link") return span((label) => Md.link(label, url));
  if (type === "code") return span((_, typed) => Md.code(typed));
  if (type === "pre")
    return Md.onOwnLines(
      text,
      span((_, typed) => Md.codeBlock(typed, language)),
    );
  if (type.endsWith("blockquote")) return Md.onOwnLines(text, span(Md.quote));
  const style = STYLES.get(type);
  return style && span(style);
};

export interface Reading {
  /** As it was typed, without styles. */
  readonly text: string;
  readonly markdown: string;
  readonly attachments: ReadonlyArray<MessageAttachment>;
  readonly mentioned: boolean;
  readonly mentionsOthers: boolean;
  /** It begins with `/command@otherbot`. */
  readonly forAnotherBot: boolean;
}

/** With `bot`, the bot's own name is left out of the Markdown. */
export const readContent = (content: Content, bot?: Bot): Reading => {
  const found = { mentioned: false, mentionsOthers: false, forAnotherBot: false };
  const isBot = (name: string, userId?: string): boolean =>
    bot !== undefined && (userId ? userId === bot.id : name.toLowerCase() === `@${bot.username?.toLowerCase()}`);
  const noteMention = (name: string, userId: string | undefined): boolean => {
    const own = isBot(name, userId);
    found[own ? "mentioned" : "mentionsOthers"] = true;
    return own;
  };

  const rich =
    content.rich_message && readRichMessage(content.rich_message, (name, id) => (noteMention(name, id) ? "" : name));
  const typed = rich?.text || (content.text ?? content.caption ?? "");
  const entities = rich?.text ? [] : (content.entities ?? content.caption_entities ?? []);
  const spans = entities.flatMap((entity): Md.Span | Array<never> => {
    const { type, offset: start, length, user } = entity;
    const covered = typed.slice(start, start + length);
    if (type === "mention" || type === "text_mention") {
      if (!noteMention(covered, user?.id.toString())) return [];
      return { start, length: typed[start + length] === " " ? length + 1 : length, write: () => "" };
    }
    if (type !== "bot_command") return styleOf(typed, entity) ?? [];
    const [command = "", name] = covered.split("@");
    if (name === undefined) return [];
    if (!isBot(`@${name}`)) {
      found.forAnotherBot ||= start === 0;
      return [];
    }
    found.mentioned = true;
    return { start, length, write: () => command };
  });

  const described = describe(content);
  const links = (content.reply_markup?.inline_keyboard ?? [])
    .flat()
    .map(({ text, url }) => Md.describe("Button", text, url));
  const holders = [content, content.poll?.media, ...(content.paid_media?.paid_media ?? [])];
  return {
    text: Md.lines(described, typed),
    // A message that is nothing but the bot's name is still something to answer.
    markdown: Md.lines(described, spans.length === 0 ? typed : Md.withSpans(typed, spans).trim() || typed, ...links),
    attachments: [...holders.flatMap((holder) => (holder && attachmentOf(holder)) ?? []), ...(rich?.attachments ?? [])],
    ...found,
  };
};

/** The fields of notices that Telegram itself puts in a chat. */
const SERVICE_FIELD = new RegExp(
  [
    "^(new_chat_|left_chat_|delete_chat_|chat_owner_|chat_background_|migrate_|video_chat_|checklist_tasks_|poll_option_)",
    "^(general_)?forum_topic_|^suggested_post_(?!info)|^giveaway_(created|completed)$|_(created|changed|triggered)$",
    "^(pinned_message|connected_website|write_access_allowed|boost_added|refunded_payment)$",
  ].join("|"),
);

export const isServiceMessage = (raw: object): boolean => Object.keys(raw).some((field) => SERVICE_FIELD.test(field));

const UNREADABLE = Object.entries({
  story: "a shared story",
  paid_media: "paid media",
  gift: "a gift",
  unique_gift: "a gift",
  gift_upgrade_sent: "a gift",
  giveaway_winners: "a giveaway's winners",
  passport_data: "Telegram Passport data",
});

/** What a message holds that a bot cannot open. */
export const unreadableIn = (raw: object, { markdown, attachments }: Reading): string | undefined => {
  if (attachments.length > 0) return undefined;
  const known = UNREADABLE.find(([field]) => field in raw)?.[1];
  return known ?? (markdown === "" ? "a kind of Telegram message that is not supported" : undefined);
};
