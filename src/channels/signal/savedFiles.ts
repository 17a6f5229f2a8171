// signal-cli saves every file that anyone sends, and never deletes one. This finds them, so that Waybill can.
import { homedir } from "node:os";
import { basename, join, resolve } from "node:path";
import * as Arr from "effect/Array";
import * as Effect from "effect/Effect";
import * as Predicate from "effect/Predicate";
import * as Schema from "effect/Schema";
import type { KeyValues, Receiver, SavedFile, StoreError } from "../../sdk/index.js";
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

const withPreview = (path: string, people: ReadonlyArray<string>): Array<SavedFile> =>
  [path, `${path}.preview`].map((each) => ({ path: each, people }));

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
  return withPreview(path, people);
};

const LISTED_KEY = "earlier files listed";
const FILES_PER_EVENT = 1000;

/** Reports, once, the files of the messages that were stored before the folder was known, or by version 0.1.0. */
export const reportEarlierFiles = Effect.fnUntraced(function* (
  folder: string,
  receiver: Receiver,
  state: KeyValues,
): Effect.fn.Return<void, StoreError> {
  if (yield* state.get(LISTED_KEY, Schema.Boolean)) return;
  // A message's key starts with its timestamp.
  const files = (yield* receiver.storedBetween("0", "a")).flatMap(({ sender, attachments = [] }) =>
    attachments.flatMap(({ ref = "" }) => {
      const path = pathIn(folder, ref);
      return path === undefined ? [] : withPreview(path, [sender.id, ...(sender.aliases ?? [])]);
    }),
  );
  const reason = "a list of the files that signal-cli saved earlier";
  for (const [index, savedFiles] of Arr.chunksOf(files, FILES_PER_EVENT).entries())
    yield* (yield* receiver.accept([{ kind: "ignored", key: `earlier-files:${index}`, reason, savedFiles }])).recorded;
  yield* state.set(LISTED_KEY, true);
});
