import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  beforeSend,
  type DeliveryError,
  type Downloaded,
  type HttpService,
  isPlatformUrl,
  type KeyValues,
  type MessageAttachment,
  notSent,
  type OutboundPart,
  type PartReceipt,
  statusFailure,
  streamDownload,
} from "../../sdk/index.js";
import { Done, type WebApi } from "./api.js";
import type { SlackConfig } from "./config.js";
import { FILE_ID_REF } from "./content.js";
import { addScopes, refusedAs } from "./errors.js";

export interface Files {
  /** Slack posts the message later, so the receipt has the file's id. */
  readonly share: (part: OutboundPart, content: Blob) => Effect.Effect<PartReceipt, DeliveryError>;
  /**
   * The files that earlier attempts at this part may have shared. An upload has no metadata, so a lookup searches for
   * these.
   */
  readonly attempted: (part: OutboundPart) => Effect.Effect<ReadonlyArray<string>, DeliveryError>;
  readonly download: (attachment: MessageAttachment) => Effect.Effect<Downloaded, DeliveryError>;
}

const Slot = Schema.Struct({ upload_url: Schema.String, file_id: Schema.String });
const FileInfo = Schema.Struct({ file: Schema.Struct({ url_private: Schema.String }) });
const FILE_DOMAINS = ["files.slack.com", "files.slack-gov.com"];
const KEPT_MS = 14 * 24 * 60 * 60_000;

const cannotRead = refusedAs("missing_scope", "not_in_channel");
const keyOf = (part: OutboundPart): string => `upload:${part.key}`;
const storeDown = (): DeliveryError => notSent("transient", "The record of an upload could not be read or stored");

export const makeFiles = ({ apiUrl }: SlackConfig, api: WebApi, http: HttpService, state: KeyValues): Files => {
  const attempted: Files["attempted"] = (part) =>
    Effect.mapBoth(state.get(keyOf(part), Schema.Array(Schema.String)), {
      onFailure: storeDown,
      onSuccess: (ids) => ids ?? [],
    });

  const upload = Effect.fnUntraced(function* (
    part: OutboundPart,
    content: Blob,
  ): Effect.fn.Return<string, DeliveryError> {
    const params = { filename: part.attachment?.name ?? "file", length: content.size };
    const slot = yield* api.call("files.getUploadURLExternal", params, Slot);
    const headers = { "content-type": "application/octet-stream" };
    const { status } = yield* http.request({ method: "POST", url: slot.upload_url, headers, body: { raw: content } });
    if (status >= 300) {
      const failure = statusFailure(status, `Slack answered an upload with HTTP ${status}`);
      // No token went with it, so this says nothing of the account's credentials.
      return yield* failure.kind === "auth" ? notSent("transient", failure.message) : failure;
    }
    const ids = [...(yield* attempted(part)), slot.file_id];
    yield* Effect.mapError(state.set(keyOf(part), ids, KEPT_MS), storeDown);
    return slot.file_id;
  });

  /**
   * If the thread is gone, Slack shares the file in the channel, asynchronously, so it could not be removed. Check
   * first.
   */
  const checkThread = (channel: string, ts: string | undefined): Effect.Effect<void, DeliveryError> =>
    ts === undefined
      ? Effect.void
      : api.call("conversations.replies", { channel, ts, limit: 1 }, Done, { accept: cannotRead });

  return {
    attempted,
    share: Effect.fnUntraced(function* (part, content) {
      const { threadId } = part.target;
      const channel_id = yield* api.channelOf(part.target);
      const id = yield* Effect.mapError(
        Effect.zipRight(checkThread(channel_id, threadId), upload(part, content)),
        beforeSend,
      );
      yield* api.call("files.completeUploadExternal", { files: [{ id }], channel_id, thread_ts: threadId }, Done);
      return { platformMessageId: id, threadId };
    }),
    download: Effect.fnUntraced(function* ({ ref = "" }) {
      // Without the scope Slack serves its sign-in page, as a success.
      if (!api.hasScope("files:read")) return yield* notSent("permission", addScopes("files:read"));
      const url = ref.startsWith(FILE_ID_REF)
        ? (yield* api.call("files.info", { file: ref.slice(FILE_ID_REF.length) }, FileInfo)).file.url_private
        : ref;
      if (!isPlatformUrl(url, apiUrl, FILE_DOMAINS))
        return yield* notSent("permission", "This file is not kept by Slack");
      return yield* streamDownload(http, { url, headers: yield* api.authorization });
    }),
  };
};
