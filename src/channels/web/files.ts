// A chat's files, stored in parts so that no request or row is large.
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import * as Stream from "effect/Stream";
import {
  type ChannelMessage,
  type ChatStore,
  type DeliveryError,
  type Downloaded,
  type MessageAttachment,
  notSent,
  parseJson,
  type StoreError,
  spoolDownload,
} from "../../sdk/index.js";
import { FILE_PART_BYTES } from "./protocol.js";

export interface ChatFiles {
  readonly putPart: (
    fileId: string,
    index: number,
    bytes: Uint8Array,
    copyOf?: ChannelMessage,
  ) => Effect.Effect<void, StoreError>;
  readonly put: (
    fileId: string,
    content: Blob,
    copyOf?: ChannelMessage,
  ) => Effect.Effect<void, StoreError | DeliveryError>;
  /** Empty if there is no such file. */
  readonly read: (fileId: string) => Stream.Stream<Uint8Array, StoreError>;
  /** What `downloadFile` takes as an attachment's `ref`. */
  readonly refOf: (fileId: string) => string;
}

export const chatFiles = (chats: ChatStore, chatId: string, ttlMs: number): ChatFiles => {
  const values = chats.values(chatId);
  const putPart: ChatFiles["putPart"] = (fileId, index, bytes, copyOf) =>
    values.set(`${fileId}/${index}`, Buffer.from(bytes).toString("base64"), ttlMs, copyOf);
  return {
    putPart,
    put: Effect.fnUntraced(function* (fileId, content, copyOf) {
      for (let start = 0; start === 0 || start < content.size; start += FILE_PART_BYTES) {
        const bytes = yield* Effect.tryPromise({
          try: () => content.slice(start, start + FILE_PART_BYTES).arrayBuffer(),
          catch: () => notSent("transient", "The attachment could not be read"),
        });
        yield* putPart(fileId, start / FILE_PART_BYTES, new Uint8Array(bytes), copyOf);
      }
    }),
    read: (fileId) =>
      Stream.unfoldEffect(0, (index) =>
        Effect.map(values.get(`${fileId}/${index}`, Schema.String), (part) =>
          part === undefined ? Option.none() : Option.some([Buffer.from(part, "base64"), index + 1] as const),
        ),
      ),
    refOf: (fileId) => JSON.stringify([chatId, fileId]),
  };
};

const isRef = Schema.is(Schema.Tuple(Schema.String, Schema.String));

export const isStoredFile = ({ ref = "" }: MessageAttachment): boolean => ref.startsWith("[");

export const downloadFile = (
  chats: ChatStore,
  { ref = "" }: MessageAttachment,
): Effect.Effect<Downloaded, DeliveryError> => {
  const gone = notSent("not_found", "The file is no longer stored");
  const parsed = parseJson(ref);
  if (!isRef(parsed)) return gone;
  return spoolDownload(
    chatFiles(chats, parsed[0], 0)
      .read(parsed[1])
      .pipe(
        Stream.mapError(({ message }) => notSent("transient", message)),
        Stream.orElseIfEmptyStream(() => Stream.fail(gone)),
      ),
  );
};
