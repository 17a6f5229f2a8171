// Helpers for reading platform events.
import type { InboundEvent } from "../domain/inbox/Inbound.js";
import { shortKey } from "./keys.js";

const EXCERPT_LENGTH = 200;
/** As milliseconds this is in 1973, and as seconds it is in 5138. */
const LEAST_MS = 1e11;

/** A dedupe key for an event that has no id, or cannot be read. */
export const contentKey = (value: unknown): string => shortKey(JSON.stringify([value]), 32);

/** For a platform that does not say whether its times are seconds or milliseconds. */
export const epochMillis = (time: number | undefined): number | undefined =>
  time !== undefined && time > 0 && Number.isFinite(time) ? time * (time < LEAST_MS ? 1000 : 1) : undefined;

/** A message's timestamp, for sorting. Other events sort first. */
export const timestampOf = (event: InboundEvent): number =>
  event.kind === "message" ? (event.message.timestamp ?? 0) : 0;

/** The start of a message, for a platform where a reply carries its own copy of what it quotes. */
export const excerptOf = (text: string): string => [...text].slice(0, EXCERPT_LENGTH).join("");

/** Turns the event made from a message's new content into an edit of it, under the edit's own key. */
export const asEdit = (event: InboundEvent, key: string): InboundEvent =>
  event.kind === "message" ? { kind: "edit", key, message: event.message } : { ...event, key };

/** A deletion that the platform gives no id of its own. Give `chatId` unless message ids are unique across chats. */
export const deletionEvent = (messageIds: ReadonlyArray<string>, chatId?: string): InboundEvent => ({
  kind: "delete",
  key: `${chatId === undefined ? "" : `${chatId}:`}${messageIds[0]}:deleted`,
  chatId,
  messageIds,
});
