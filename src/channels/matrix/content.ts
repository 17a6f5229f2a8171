// What a Matrix message says and carries.
import { type AttachmentKind, attachmentKind, type MessageAttachment } from "../../sdk/index.js";
import type { MessageContent, RoomEvent } from "./events.js";

const MEDIA = new Map<string, AttachmentKind>([
  ["m.image", "image"],
  ["m.audio", "audio"],
  ["m.video", "video"],
  ["m.file", "file"],
]);

export const VOICE_FIELD = "org.matrix.msc3245.voice";

/** Older clients start a reply with the quoted lines. They are removed, so they are not taken for the sender's text. */
const REPLY_FALLBACK = /^> (\* )?<@[^\n]*\n(>[^\n]*\n)*\n?/;

export const textOf = (content: MessageContent): string => {
  const { msgtype, filename, geo_uri } = content;
  const body = content["m.relates_to"]?.["m.in_reply_to"] ? content.body.replace(REPLY_FALLBACK, "") : content.body;
  if (MEDIA.has(msgtype)) return filename && filename !== body ? body : "";
  if (msgtype === "m.location") return `[Location: ${[body, geo_uri].filter(Boolean).join(", ")}]`;
  if (msgtype === "m.sticker") return `[Sticker: ${body}]`;
  return msgtype === "m.emote" ? `* ${body}` : body;
};

/** An encrypted file's key is in its event, and a `ref` must hold no secret, so the `ref` names the event. */
export const attachmentOf = (
  room: string,
  event: RoomEvent,
  content: MessageContent,
): MessageAttachment | undefined => {
  const declared = MEDIA.get(content.msgtype);
  const ref = content.file ? JSON.stringify([room, event.event_id]) : content.url;
  if (declared === undefined || !ref || !(content.file || ref.startsWith("mxc://"))) return undefined;
  const mimeType = content.info?.mimetype ?? undefined;
  const kind = declared === "file" ? attachmentKind(mimeType) : declared;
  return {
    kind: kind === "audio" && VOICE_FIELD in event.content ? "voice" : kind,
    name: content.filename ?? content.body,
    mimeType,
    size: content.info?.size ?? undefined,
    ref,
  };
};

const ID_CHARACTER = /^([\w-]|[.:]\w)/;

export const namesUser = (content: MessageContent, userId: string): boolean => {
  if (content["m.mentions"]?.user_ids?.includes(userId)) return true;
  const spelled = textOf(content).split(userId).slice(1);
  if (spelled.some((after) => !ID_CHARACTER.test(after))) return true;
  // Before `m.mentions`, a mention was only a link.
  const html = content["m.mentions"] ? "" : (content.formatted_body?.split("</mx-reply>").at(-1) ?? "");
  return [userId, encodeURIComponent(userId)].some((id) => html.includes(`matrix.to/#/${id}"`));
};

/** Clients write a mention at the start of a message as `Name: `. */
export const withoutName = (text: string, names: ReadonlyArray<string | undefined>): string => {
  const name = names.find((name) => name && text.startsWith(name) && /^[:,]?\s+\S/.test(text.slice(name.length)));
  return name ? text.slice(name.length + 1).trimStart() : text;
};
