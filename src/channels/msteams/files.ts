// Files that are not small images. In a personal chat, Teams asks the person to accept one into their OneDrive. Anywhere
// else a bot must put it in a SharePoint library, and post a link.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  type ApiClient,
  beforeSend,
  type DeliveryError,
  escapeMarkdown,
  isPlatformUrl,
  type KeyValues,
  type MessageAttachment,
  type MessageTarget,
  notSent,
  type OutboundPart,
  path,
  type StoreError,
  shortKey,
} from "../../sdk/index.js";
import type { TeamsConfig } from "./config.js";
import type { Connector } from "./connector.js";
import { IMAGE_TYPES, MAX_IMAGE_BYTES, textActivity } from "./content.js";

/** A file waits in the store until it is accepted, which can be days later. */
export const MAX_FILE_BYTES = 10 * 1024 * 1024;
const OFFERED_FOR_MS = 7 * 24 * 60 * 60_000;
const GROUP_FILES = "In a Teams group or channel, a file other than a small image needs the account's driveId";

const Offered = Schema.Struct({ conversation: Schema.String, content: Schema.Uint8ArrayFromBase64 });
const DriveItem = Schema.Struct({ id: Schema.String });
const Shared = Schema.Struct({ link: Schema.Struct({ webUrl: Schema.String }) });

const Consent = Schema.Struct({
  name: Schema.Literal("fileConsent/invoke"),
  replyToId: Schema.optional(Schema.String),
  conversation: Schema.Struct({ id: Schema.String }),
  value: Schema.Struct({
    action: Schema.String,
    context: Schema.Struct({ file: Schema.String }),
    uploadInfo: Schema.optional(
      Schema.Struct({
        name: Schema.String,
        uploadUrl: Schema.String,
        contentUrl: Schema.String,
        uniqueId: Schema.String,
        fileType: Schema.String,
      }),
    ),
  }),
});
export const isConsent = Schema.is(Consent);

export const isInline = ({ url, mimeType = "", size = 0 }: MessageAttachment): boolean =>
  url !== undefined || (IMAGE_TYPES.includes(mimeType.toLowerCase()) && size <= MAX_IMAGE_BYTES);

/** OneDrive and SharePoint refuse these characters in a name. */
const nameOf = ({ attachment }: OutboundPart): string =>
  (attachment?.name ?? "file").replace(/["*:<>?/\\|#%\p{Cc}]/gu, "_");

export interface Files {
  readonly refuses: (attachment: MessageAttachment, target: MessageTarget) => string | undefined;
  /** The activity that offers or links the part's file. It is safe to repeat. */
  readonly activityFor: (part: OutboundPart, content: Blob) => Effect.Effect<object, DeliveryError>;
  /** Uploads a file that was accepted. If it fails, the offer stays, and can be accepted again. */
  readonly onConsent: (consent: typeof Consent.Type) => Effect.Effect<void, DeliveryError | StoreError>;
}

export interface FileClients {
  readonly connector: Connector;
  readonly graph: ApiClient;
  /** It has no credentials: an upload URL carries its own. */
  readonly anonymous: ApiClient;
  readonly state: KeyValues;
}

export const makeFiles = (
  { driveId, apiUrl }: TeamsConfig,
  { connector, graph, anonymous, state }: FileClients,
): Files => {
  const offer = Effect.fnUntraced(function* (
    part: OutboundPart,
    content: Blob,
  ): Effect.fn.Return<object, DeliveryError> {
    const context = { file: shortKey(part.key, 32) };
    const bytes = Buffer.from(yield* Effect.promise(() => content.arrayBuffer()));
    const offered = { conversation: yield* connector.conversationOf(part.target), content: bytes.toString("base64") };
    yield* Effect.mapError(state.set(`file:${context.file}`, offered, OFFERED_FOR_MS), () =>
      notSent("transient", "The file could not be stored"),
    );
    const card = {
      description: nameOf(part),
      sizeInBytes: content.size,
      acceptContext: context,
      declineContext: context,
    };
    return {
      type: "message",
      attachments: [
        { contentType: "application/vnd.microsoft.teams.card.file.consent", name: nameOf(part), content: card },
      ],
    };
  });

  const share = Effect.fnUntraced(
    function* (part: OutboundPart, raw: Blob): Effect.fn.Return<object, DeliveryError> {
      if (driveId === undefined) return yield* notSent("permission", GROUP_FILES);
      const place = path`/drives/${driveId}/root:/Waybill/${shortKey(part.key, 16)}/${nameOf(part)}:/content`;
      const { id } = yield* graph({ method: "PUT", path: place, body: { raw } }, DriveItem);
      const json = { type: "view", scope: "organization" };
      const { link } = yield* graph(
        { method: "POST", path: path`/drives/${driveId}/items/${id}/createLink`, body: { json } },
        Shared,
      );
      return textActivity(
        `[${escapeMarkdown(nameOf(part))}](${link.webUrl.replaceAll("(", "%28").replaceAll(")", "%29")})`,
      );
    },
    // Graph has its own token and permissions, so its refusal says nothing about the bot's credentials.
    Effect.mapError((error) => (error.kind === "auth" ? notSent("permission", error.message) : beforeSend(error))),
  );

  return {
    refuses: (attachment, { kind }) => (isInline(attachment) || kind === "direct" || driveId ? undefined : GROUP_FILES),
    activityFor: (part, content) => (part.target.kind === "direct" ? offer(part, content) : share(part, content)),
    onConsent: Effect.fnUntraced(function* ({ conversation, replyToId, value: { action, context, uploadInfo } }) {
      const key = `file:${context.file}`;
      const offered = yield* state.get(key, Offered);
      if (offered?.conversation !== conversation.id) return;
      const target = { kind: "direct", id: conversation.id } as const;
      if (action === "accept" && uploadInfo) {
        const { name, uploadUrl, contentUrl, uniqueId, fileType } = uploadInfo;
        if (!isPlatformUrl(uploadUrl, apiUrl, ["sharepoint.com"]))
          return yield* notSent("permission", "The upload address is not SharePoint's");
        const { content: raw } = offered;
        const headers = { "content-range": `bytes 0-${raw.length - 1}/${raw.length}` };
        yield* anonymous({ method: "PUT", path: uploadUrl, headers, body: { raw } }, Schema.Unknown);
        const info = {
          contentType: "application/vnd.microsoft.teams.card.file.info",
          contentUrl,
          name,
          content: { uniqueId, fileType },
        };
        yield* connector.post(target, { type: "message", attachments: [info] });
      }
      yield* state.remove(key);
      if (replyToId !== undefined) yield* Effect.ignore(connector.remove(target, replyToId));
    }),
  };
};
