import * as Schema from "effect/Schema";
import { type MessageCapabilities, Setting } from "../../sdk/index.js";

const { Choice, Flag, Int, Text, withDefault } = Setting;

/** These settings let the channel imitate different kinds of platform. */
export const QaConfig = Schema.Struct({
  recovery: withDefault(Choice("key", "lookup", "none"), "key"),
  maxLength: withDefault(Int(20, 1_000_000), 4000),
  edits: withDefault(Flag, true),
  /** Whether cards, selects and forms are shown natively, and not in words. */
  cards: withDefault(Flag, false),
  /** Who the account is on the platform. */
  name: withDefault(Text, "waybill"),
});
export type QaConfig = typeof QaConfig.Type;

export const TYPING_MS = 5000;
const KEY_WINDOW_MS = 24 * 60 * 60_000;

export const capabilitiesFor = ({ recovery, maxLength, edits, cards }: QaConfig): MessageCapabilities => ({
  text: { maxLength },
  attachments: { upload: true, remoteUrl: true, voice: true },
  threads: { reply: true, nativeThread: true },
  interactive: { buttons: true, polls: true, reactions: true, cards, selects: cards, forms: cards },
  live: { edit: edits, delete: edits, nativeStream: edits, progress: true, typingMs: TYPING_MS, intervalMs: 250 },
  delivery: {
    silent: true,
    keyWindowMs: recovery === "key" ? KEY_WINDOW_MS : undefined,
    lookup: recovery === "lookup" ? "exact" : undefined,
  },
  origin: "native",
});
