import { closeSync, mkdirSync, openSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import {
  type ChannelMessageAdapter,
  ChannelSetupError,
  type ForgetFilter,
  notSent,
  parseJson,
} from "../../sdk/index.js";
import { makeQaRoom, QaMessage, type QaRoom } from "./room.js";

/** Each edit adds a line, so the file is rewritten once it has doubled, and grown by at least this many characters. */
const LEAST_GROWTH = 4_000_000;

const isMessage = Schema.is(QaMessage);
/** A kill or a full disk can leave half a line. Writing the newline first keeps that from corrupting the next one. */
const lineOf = (message: QaMessage): string => `\n${JSON.stringify(message)}`;

export interface RoomInFile {
  readonly room: QaRoom;
  readonly forget: NonNullable<ChannelMessageAdapter["forget"]>;
}

const toForget = (all: ReadonlyArray<QaMessage>, { senderId, before = Infinity }: ForgetFilter): Array<QaMessage> => {
  const theirs = new Set<string | undefined>(all.filter(({ sender }) => sender === senderId).map(({ id }) => id));
  const matches = ({ id, conversation, fromBot, replyToId }: QaMessage): boolean =>
    senderId === undefined || conversation === senderId || theirs.has(id) || (fromBot && theirs.has(replyToId));
  return all.filter((message) => message.at < before && matches(message));
};

const open = (directory: string): RoomInFile & { readonly close: () => void } => {
  const path = join(directory, "messages.jsonl");
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  writeFileSync(path, "", { flag: "a", mode: 0o600 });
  let file: number | undefined;
  const close = (): void => void (file !== undefined && closeSync(file));
  let untilRewrite = 0;
  const rewrite = (messages: ReadonlyArray<QaMessage>): void => {
    const lines = messages.map(lineOf).join("");
    writeFileSync(`${path}.new`, lines, { mode: 0o600 });
    renameSync(`${path}.new`, path);
    close();
    file = openSync(path, "a");
    untilRewrite = Math.max(lines.length, LEAST_GROWTH);
  };
  const room = makeQaRoom((message) => {
    if (untilRewrite < 0) rewrite(room.all());
    if (file === undefined) return;
    const line = lineOf(message);
    writeFileSync(file, line);
    untilRewrite -= line.length;
  });
  for (const message of readFileSync(path, "utf8").split("\n").map(parseJson).filter(isMessage)) room.put(message);
  rewrite(room.all());
  const forget: RoomInFile["forget"] = (which) =>
    Effect.try({
      try: () => {
        const gone = new Set(toForget(room.all(), which));
        if (gone.size > 0) rewrite(room.all().filter((message) => !gone.has(message)));
        for (const { id } of gone) room.remove(id);
      },
      catch: (cause) => notSent("transient", `The chat in ${directory} cannot be rewritten: ${cause}`),
    });
  return { room, forget, close };
};

/** A room that is kept in a file of JSON lines, so that it outlives the gateway as a real platform does. */
export const roomInFile = (directory: string): Effect.Effect<RoomInFile, ChannelSetupError, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.try({
      try: () => open(directory),
      catch: (cause) => new ChannelSetupError({ message: `The chat cannot be kept in ${directory}: ${cause}` }),
    }),
    ({ close }) => Effect.sync(close),
  );
