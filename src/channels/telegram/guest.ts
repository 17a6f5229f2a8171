// Answers in guest mode. Telegram lets the bot post one message for each mention, and edit it afterwards. So all that
// a turn sends is shown in that message, one piece below the other.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Predicate from "effect/Predicate";
import * as Schema from "effect/Schema";
import {
  type ChannelMessage,
  type DeliveryError,
  type KeyValues,
  type MessageLiveAdapter,
  type MessageSendAdapter,
  makeKeyedMutex,
  notSent,
  type OutboundPart,
  type PartReceipt,
  setBounded,
} from "../../sdk/index.js";
import type { BotApi, Params } from "./api.js";
import { isNotModified } from "./errors.js";
import { entitiesIn, MAX_TEXT_LENGTH } from "./render.js";
import { isGuestChat } from "./target.js";

/** A guest message's `replyContext`. */
const GuestQuery = Schema.Struct({ guestQueryId: Schema.String, askedAt: Schema.Number });
export type GuestQuery = typeof GuestQuery.Type;
const isGuestQuery = Schema.is(GuestQuery);

const Answered = Schema.Struct({ result: Schema.Struct({ inline_message_id: Schema.String }) });

/** A query expires after a time that Telegram does not publish, so a slow turn claims it with a placeholder. */
const CLAIM_AFTER_MS = 10_000;
const PLACEHOLDER = "…";
const SEPARATOR = "\n\n";
const MAX_REMEMBERED = 500;
/** A turn can wait this long for an approval. */
const KEPT_MS = 24 * 60 * 60_000;

type Piece = Pick<OutboundPart, "text" | "data" | "plain" | "kind">;

interface Answer {
  readonly inlineId: string;
  /** By part key, in the order shown. */
  readonly pieces: ReadonlyMap<string, Piece>;
}

/** Only this file writes the pieces. */
const StoredPiece = Schema.declare((value): value is Piece => Predicate.hasProperty(value, "text"));
const StoredAnswer = Schema.Struct({
  inlineId: Schema.String,
  pieces: Schema.ReadonlyMap({ key: Schema.String, value: StoredPiece }),
});

const queryOf = ({ relation }: ChannelMessage): GuestQuery | undefined =>
  relation && "context" in relation && isGuestQuery(relation.context) ? relation.context : undefined;

const pieceOf = ({ text, data, plain, kind }: OutboundPart): Piece => ({ text, data, plain, kind });

const joined = (pieces: Iterable<Piece>): { readonly text: string; readonly entities: ReadonlyArray<Params> } => {
  let text = "";
  const entities: Array<Params> = [];
  for (const piece of pieces) {
    if (text !== "") text += SEPARATOR;
    const own = piece.plain ? [] : (entitiesIn(piece.data) ?? []);
    entities.push(...own.map((entity) => ({ ...entity, offset: entity.offset + text.length })));
    text += piece.text;
  }
  return { text: text || PLACEHOLDER, entities };
};

/** A receipt's `editToken` says which piece of which query's answer it is, and of what kind. */
const receiptOf = (queryId: string, { key, kind }: OutboundPart, { inlineId }: Answer): PartReceipt => ({
  platformMessageId: inlineId,
  editToken: `${queryId} ${key} ${kind}`,
});

export interface Senders {
  readonly send: MessageSendAdapter;
  readonly live: MessageLiveAdapter;
}

/** Adds guest chats to the senders for ordinary ones. */
export const withGuestChats = (api: BotApi, state: KeyValues, { send, live }: Senders): Senders => {
  const answers = new Map<string, Answer>();
  const oneAtATime = makeKeyedMutex();

  /** After a restart, the message and what it shows are known only from the store. */
  const answerTo = (queryId: string): Effect.Effect<Answer | undefined, DeliveryError> =>
    Effect.suspend(() =>
      answers.has(queryId)
        ? Effect.succeed(answers.get(queryId))
        : Effect.mapError(state.get(`guest:${queryId}`, StoredAnswer), ({ message }) => notSent("transient", message)),
    );

  const show = Effect.fnUntraced(function* (
    message: ChannelMessage | undefined,
    queryId: string,
    inlineId: string | undefined,
    pieces: Answer["pieces"],
  ): Effect.fn.Return<Answer, DeliveryError> {
    const { text, entities } = joined(pieces.values());
    if (text.length > MAX_TEXT_LENGTH)
      return yield* notSent("permission", "A guest answer is one message of 4,096 characters, and this does not fit");
    let id = inlineId;
    if (id === undefined) {
      const result = {
        type: "article",
        id: "answer",
        title: "Answer",
        input_message_content: { message_text: text, entities },
      };
      id = (yield* api.call("answerGuestQuery", { guest_query_id: queryId, result }, Answered)).result
        .inline_message_id;
    } else {
      yield* api.call("editMessageText", { inline_message_id: id, text, entities }, Schema.Unknown, {
        accept: isNotModified,
      });
    }
    const answer = { inlineId: id, pieces };
    setBounded(answers, queryId, answer, MAX_REMEMBERED);
    // The message is shown, so a store error must not fail it.
    yield* Effect.ignore(state.set(`guest:${queryId}`, { inlineId: id, pieces: [...pieces] }, KEPT_MS, message));
    return answer;
  });

  const add = (part: OutboundPart): Effect.Effect<PartReceipt, DeliveryError> => {
    const queryId = queryOf(part.message)?.guestQueryId;
    if (queryId === undefined) return notSent("permission", "A guest chat takes only the answer to a mention there");
    // The core then says the poll in words.
    if (part.poll) return notSent("invalid_payload", "A guest answer takes no polls");
    const adding = Effect.flatMap(answerTo(queryId), (answer) => {
      const { inlineId, pieces = [] } = answer ?? {};
      // A final that is sent afresh takes the place of its drafts, which are deleted only afterwards.
      const kept = [...pieces].filter(([, { kind }]) => kind !== "preview" || part.kind === "preview");
      return show(part.message, queryId, inlineId, new Map(kept).set(part.key, pieceOf(part)));
    });
    return Effect.map(oneAtATime(queryId, adding), (answer) => receiptOf(queryId, part, answer));
  };

  /** Replaces one piece, or removes it. */
  const change = (
    { platformMessageId, editToken = "" }: PartReceipt,
    part?: OutboundPart,
  ): Effect.Effect<void, DeliveryError> => {
    const [queryId = "", key = "", kind] = editToken.split(" ");
    const changing = Effect.flatMap(answerTo(queryId), (answer) => {
      const pieces = new Map(answer?.pieces);
      if (part) pieces.set(key, pieceOf(part));
      // A draft that is no longer remembered may have been replaced by the final, which must stay.
      else if (answer ? !pieces.delete(key) : kind === "preview") return Effect.void;
      return show(part?.message, queryId, platformMessageId, pieces);
    });
    return Effect.asVoid(oneAtATime(queryId, changing));
  };

  const claim = Effect.fnUntraced(function* (message: ChannelMessage): Effect.fn.Return<void, DeliveryError> {
    const query = queryOf(message);
    if (query === undefined || (yield* Clock.currentTimeMillis) < query.askedAt + CLAIM_AFTER_MS) return;
    const { guestQueryId: id } = query;
    const claiming = Effect.flatMap(answerTo(id), (answer) =>
      answer ? Effect.void : show(message, id, undefined, new Map()),
    );
    // The turn's end must not cut the request short, or the message's id would be lost.
    yield* oneAtATime(id, Effect.uninterruptible(claiming));
  });

  const { edit, delete: remove, react } = send;
  return {
    send: {
      refusesAttachment: (_, target) => (isGuestChat(target) ? "A guest answer takes no files" : undefined),
      send: (part) => (isGuestChat(part.target) ? add(part) : send.send(part)),
      edit: edit && ((part, of) => (isGuestChat(part.target) ? Effect.as(change(of, part), of) : edit(part, of))),
      delete: remove && ((target, of) => (isGuestChat(target) ? change(of) : remove(target, of))),
      react:
        react &&
        ((part, reaction) =>
          isGuestChat(part.target) ? notSent("permission", "A guest cannot react") : react(part, reaction)),
    },
    live: {
      ...live,
      typing: (message) => (isGuestChat(message.target) ? claim(message) : (live.typing?.(message) ?? Effect.void)),
    },
  };
};
