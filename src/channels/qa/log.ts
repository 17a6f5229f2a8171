import { closeSync, mkdirSync, openSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import { ChannelSetupError, parseJson } from "../../sdk/index.js";
import { makeQaRoom, QaMessage, type QaRoom } from "./room.js";

const isMessage = Schema.is(QaMessage);
/** A kill or a full disk can leave half a line. Writing the newline first keeps that from corrupting the next one. */
const lineOf = (message: QaMessage): string => `\n${JSON.stringify(message)}`;

const open = (directory: string): { readonly room: QaRoom; readonly file: number } => {
  const path = join(directory, "messages.jsonl");
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  writeFileSync(path, "", { flag: "a", mode: 0o600 });
  let file: number | undefined;
  const room = makeQaRoom((message) => file !== undefined && writeFileSync(file, lineOf(message)));
  for (const message of readFileSync(path, "utf8").split("\n").map(parseJson).filter(isMessage)) room.put(message);
  writeFileSync(`${path}.new`, room.all().map(lineOf).join(""), { mode: 0o600 });
  renameSync(`${path}.new`, path);
  file = openSync(path, "a");
  return { room, file };
};

/** A room that is kept in a file of JSON lines, so that it outlives the gateway as a real platform does. */
export const roomInFile = (directory: string): Effect.Effect<QaRoom, ChannelSetupError, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.try({
      try: () => open(directory),
      catch: (cause) => new ChannelSetupError({ message: `The chat cannot be kept in ${directory}: ${cause}` }),
    }),
    ({ file }) => Effect.sync(() => closeSync(file)),
  ).pipe(Effect.map(({ room }) => room));
