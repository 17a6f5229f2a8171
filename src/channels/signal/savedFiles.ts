// signal-cli saves every file that anyone sends, and never deletes one. This finds them, so that Waybill can.
import { homedir } from "node:os";
import { basename, join, resolve } from "node:path";
import * as Predicate from "effect/Predicate";
import type { SavedFile } from "../../sdk/index.js";
import type { SignalConfig } from "./config.js";

/** Undefined for a daemon whose folder is not given. */
export const attachmentFolder = ({ configDir, daemon }: SignalConfig): string | undefined => {
  if (configDir !== undefined) return resolve(configDir, "attachments");
  const dataHome = process.env.XDG_DATA_HOME || join(homedir(), ".local", "share");
  return daemon ? undefined : resolve(dataHome, "signal-cli", "attachments");
};

/** An attachment's id is its file's name, whose extension the sender chooses. */
export const pathIn = (folder: string, id: string): string | undefined =>
  basename(id) === id && /^[\w-][^\0]*$/.test(id) ? join(folder, id) : undefined;

/** The fields that name a sender, a quoted author, or the recipient of what the account's phone sent. */
const PERSON_FIELD = /^(source|author|destination)(Uuid|Number)$/;

/** Files are also in quotes, link previews, contacts, stories and the phone's own messages, so this looks everywhere. */
export const savedFilesIn = (folder: string, value: unknown, owners: ReadonlyArray<string> = []): Array<SavedFile> => {
  if (!Predicate.isObject(value)) return [];
  const fields = Object.entries(value);
  const people = [...owners, ...fields.flatMap(([name, id]) => (PERSON_FIELD.test(name) && id ? String(id) : []))];
  const isFile = "contentType" in value && "id" in value && typeof value.id === "string";
  const path = isFile ? pathIn(folder, String(value.id)) : undefined;
  if (path === undefined) return fields.flatMap(([, inside]) => savedFilesIn(folder, inside, people));
  return [path, `${path}.preview`].map((each) => ({ path: each, people }));
};
