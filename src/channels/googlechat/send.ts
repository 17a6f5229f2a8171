import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  type ApiClient,
  type ApiResponse,
  type DeliveryError,
  errorPrefix,
  type MessageSendAdapter,
  missingIs,
  notSent,
  type OutboundPart,
  type PartReceipt,
  shortKey,
  statusFailure,
  uuidKey,
} from "../../sdk/index.js";
import { widgetsOf } from "./cards.js";
import { MESSAGE_NAME } from "./target.js";

const Posted = Schema.Struct({ name: Schema.String, thread: Schema.optional(Schema.Struct({ name: Schema.String })) });
type Posted = typeof Posted.Type;

const isRefusal = Schema.is(Schema.Struct({ error: Schema.Struct({ message: Schema.String }) }));

export const classify = ({ status, json, retryAfterMs }: ApiResponse): DeliveryError | undefined =>
  status >= 400 && isRefusal(json)
    ? statusFailure(status, `Google Chat answered ${status}: ${errorPrefix(json.error.message)}`, { retryAfterMs })
    : undefined;

const nameOf = ({ platformMessageId: name = "" }: PartReceipt): Effect.Effect<string, DeliveryError> =>
  MESSAGE_NAME.test(name) ? Effect.succeed(name) : notSent("not_found", "No such message", { missing: "message" });

/** `pressFunction` is what a button calls: any name for a Chat app, and its endpoint for an add-on. */
export const makeSend = (api: ApiClient, pressFunction: string): MessageSendAdapter => {
  const contentOf = (part: OutboundPart): Effect.Effect<object, DeliveryError> => {
    const { text, attachment, message } = part;
    if (attachment === undefined)
      return Effect.succeed({
        text: text || undefined,
        ...widgetsOf(part, pressFunction, message.privateTo !== undefined),
      });
    if (attachment.kind !== "image" || !attachment.url?.startsWith("https://")) {
      return notSent("invalid_payload", "Google Chat shows only images, from HTTPS addresses");
    }
    const image = { imageUrl: attachment.url, altText: attachment.name };
    return Effect.succeed({ cardsV2: [{ cardId: "image", card: { sections: [{ widgets: [{ image }] }] } }] });
  };

  const post = (part: OutboundPart, content: object): Effect.Effect<Posted, DeliveryError> => {
    const { id: space, threadId } = part.target;
    const { privateTo } = part.message;
    const messageId = `client-${shortKey(part.key, 48)}`;
    const alias = `${space}/messages/${messageId}`;
    return api(
      {
        method: "POST",
        path: `/v1/${space}/messages`,
        query: { requestId: uuidKey(part.key), messageId, messageReplyOption: threadId && "REPLY_MESSAGE_OR_FAIL" },
        body: {
          json: {
            ...content,
            thread: threadId && { name: threadId },
            privateMessageViewer: privateTo && { name: privateTo },
          },
        },
      },
      Posted,
    ).pipe(
      // The request id has expired but the client-assigned message id is taken, so the message exists under that id.
      Effect.catchIf(
        (error) => error.kind === "conflict" && part.inDoubt,
        () => Effect.orElseSucceed(api({ method: "GET", path: `/v1/${alias}` }, Posted), () => ({ name: alias })),
      ),
      Effect.mapError(missingIs(threadId === undefined ? "conversation" : "thread")),
    );
  };

  return {
    canSendPrivately: ({ privateTo = "" }) => /^users\/\d+$/.test(privateTo),
    send: (part) =>
      contentOf(part).pipe(
        Effect.flatMap((content) => post(part, content)),
        Effect.map(({ name, thread }) => ({ platformMessageId: name, threadId: thread?.name })),
      ),
    edit: (part, of) =>
      Effect.gen(function* () {
        const path = `/v1/${yield* nameOf(of)}`;
        const query = { updateMask: "text,accessory_widgets,cards_v2" };
        yield* api({ method: "PATCH", path, query, body: { json: yield* contentOf(part) } }, Schema.Unknown);
        return of;
      }).pipe(Effect.mapError(missingIs("message"))),
    delete: (_, of) =>
      nameOf(of).pipe(
        Effect.flatMap((name) => api({ method: "DELETE", path: `/v1/${name}` }, Schema.Unknown)),
        Effect.mapError(missingIs("message")),
      ),
  };
};
