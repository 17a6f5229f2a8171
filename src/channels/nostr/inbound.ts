// An opened message as Waybill's event.
import * as Either from "effect/Either";
import { decode, npubEncode } from "nostr-tools/nip19";
import { type InboundEvent, type InboundMessage, ignoredEvent, Md, type MessageTarget } from "../../sdk/index.js";
import { Kind, LEGACY, type Rumor, tagValues } from "./envelope.js";
import { attachmentOf, type FileAccess } from "./files.js";
import { groupOf, MAX_MEMBERS } from "./groups.js";

const MAX_DELETED = 100;
/** A mention is a link to a key or a profile (NIP-27). */
const MENTION = /nostr:(n(?:pub|profile)1[a-z0-9]{58,1000})[,:]? ?/g;

const keyIn = (code: string): string | undefined => {
  const decoded = Either.getOrUndefined(Either.try(() => decode(code)));
  return decoded?.type === "nprofile" ? decoded.data.pubkey : decoded?.type === "npub" ? decoded.data : undefined;
};

/** A string says why it cannot be answered. */
const targetOf = (rumor: Rumor, self: string): MessageTarget | string => {
  if (rumor.kind === Kind.legacyMessage) return { kind: "direct", id: rumor.pubkey, nativeChannelId: LEGACY };
  const members = new Set([rumor.pubkey, ...tagValues(rumor, "p")]);
  if (!members.delete(self)) return "not addressed to this account";
  if (members.size === 1) return { kind: "direct", id: rumor.pubkey };
  return groupOf([...members]) ?? `a group with an invalid key, or with more than ${MAX_MEMBERS} other members`;
};

type Content = Pick<
  InboundMessage,
  "text" | "textForAgent" | "textForCommands" | "mentioned" | "attachments" | "unreadable"
>;

const wordsIn = (rumor: Rumor, self: string): Content => {
  const [subject] = tagValues(rumor, "subject");
  const rest = rumor.content.replace(MENTION, (link, code: string) => (keyIn(code) === self ? "" : link));
  const mentioned = rest !== rumor.content;
  return {
    text: Md.lines(subject, rumor.content),
    textForAgent: (mentioned && Md.lines(subject, rest.trim())) || undefined,
    textForCommands: rest,
    mentioned: mentioned || undefined,
  };
};

const fileIn = (rumor: Rumor, files: FileAccess): Content => {
  const tag = (name: string): string | undefined => tagValues(rumor, name)[0];
  const attachment = attachmentOf(rumor.content, tag, files);
  return attachment
    ? { text: "", attachments: [attachment] }
    : { text: "", unreadable: `an encrypted file (${tag("file-type")?.slice(0, 100) ?? "of unknown type"})` };
};

export const toEvent = (rumor: Rumor, id: string, self: string, files: FileAccess): InboundEvent => {
  const { kind, pubkey } = rumor;
  if (pubkey === self) return ignoredEvent(id, "the account's own message");
  const referred = tagValues(rumor, "e");
  if (kind === Kind.deletion)
    return { kind: "delete", key: id, senderId: pubkey, messageIds: referred.slice(0, MAX_DELETED) };
  if (![Kind.message, Kind.file, Kind.legacyMessage].includes(kind))
    return ignoredEvent(id, `a wrapped event of kind ${kind}`);
  const target = targetOf(rumor, self);
  if (typeof target === "string") return ignoredEvent(id, target);
  return {
    kind: "message",
    key: id,
    message: {
      id,
      target,
      sender: { id: pubkey, aliases: [npubEncode(pubkey)] },
      ...(kind === Kind.file ? fileIn(rumor, files) : wordsIn(rumor, self)),
      quote: referred[0] === undefined ? undefined : { messageId: referred[0], text: "" },
      timestamp: rumor.created_at * 1000,
    },
  };
};
