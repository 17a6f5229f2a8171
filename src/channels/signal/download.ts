// signal-cli saves each attachment in its own folder before it reports the message.
import { stat } from "node:fs/promises";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  copyDownload,
  type DeliveryError,
  type Downloaded,
  type JsonRpc,
  type MessageAttachment,
  makeMutex,
  notSent,
} from "../../sdk/index.js";
import type { SignalConfig } from "./config.js";
import { attachmentFolder, pathIn } from "./savedFiles.js";

/** Over JSON-RPC a file is one line of Base64, and a line over 16 MiB would end the connection. */
const MAX_RPC_BYTES = 12_000_000;
const TOO_LARGE = "Without signal-cli's folder as configDir, only a file of known size, 12 MB at most, can be read";

export const makeDownload = (
  config: SignalConfig,
  call: JsonRpc["call"],
): ((attachment: MessageAttachment) => Effect.Effect<Downloaded, DeliveryError>) => {
  const folder = attachmentFolder(config);
  // Each answer is briefly in memory several times over, and holds up every other line of the connection.
  const oneAtATime = makeMutex();
  return Effect.fnUntraced(function* ({ ref = "", size = Number.POSITIVE_INFINITY }) {
    const path = folder && pathIn(folder, ref);
    if (path && (yield* Effect.isSuccess(Effect.tryPromise(() => stat(path))))) return yield* copyDownload(path);
    if (size > MAX_RPC_BYTES) return yield* notSent("invalid_payload", TOO_LARGE);
    const { data } = yield* oneAtATime(call("getAttachment", { id: ref }, Schema.Struct({ data: Schema.String })));
    return Buffer.from(data, "base64");
  });
};
