// A streaming card. The final replaces the whole card, which works however the stream has ended.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  type ApiClient,
  beforeSend,
  type DeliveryError,
  type NativeStream,
  type OutboundPart,
  type PartReceipt,
  path,
} from "../../sdk/index.js";
import { Done } from "./api.js";
import { hasCode, STREAM_CLOSED } from "./errors.js";
import { post } from "./post.js";
import { ANSWER_ELEMENT, cardOf, markdownOf } from "./render.js";
import { documentOf } from "./target.js";

/** Feishu closes a stream after ten minutes, and may then drop updates without saying so. */
const STREAMS_FOR_MS = 9 * 60_000;

const Created = Schema.Struct({ data: Schema.Struct({ card_id: Schema.String }) });

interface Card {
  readonly id: string;
  readonly createdAt: number;
  readonly sequence: number;
}

export const makeStream = (call: ApiClient, cancel: NativeStream["cancel"]): NativeStream => {
  const show = Effect.fnUntraced(function* (
    part: OutboundPart,
    stream: PartReceipt,
    final: boolean,
  ): Effect.fn.Return<PartReceipt, DeliveryError> {
    const card = stream.raw as Card;
    const age = (yield* Clock.currentTimeMillis) - card.createdAt;
    // Based on the clock, so it keeps rising across lost responses and restarts, and a late draft cannot replace the
    // final.
    const sequence = Math.max(card.sequence + 1, age);
    const put = (suffix: string, content: object): Effect.Effect<unknown, DeliveryError> =>
      call(
        {
          method: "PUT",
          path: path`/cardkit/v1/cards/${card.id}` + suffix,
          body: { json: { ...content, sequence } },
        },
        Done,
      );
    const replace = put("", { card: { type: "card_json", data: cardOf(part) } });
    const type = put(`/elements/${ANSWER_ELEMENT}/content`, { content: markdownOf(part) });
    yield* final || age > STREAMS_FOR_MS ? replace : Effect.catchIf(type, hasCode(STREAM_CLOSED), () => replace);
    return { ...stream, raw: { ...card, sequence } };
  });

  return {
    supports: ({ target }) => documentOf(target.id) === undefined,
    start: Effect.fnUntraced(function* (part) {
      const createdAt = yield* Clock.currentTimeMillis;
      const json = { type: "card_json", data: cardOf(part, true) };
      const { data } = yield* Effect.mapError(
        call({ method: "POST", path: "/cardkit/v1/cards", body: { json } }, Created),
        beforeSend,
      );
      const receipt = yield* post(call, part, {
        msg_type: "interactive",
        content: JSON.stringify({ type: "card", data }),
      });
      return { ...receipt, raw: { id: data.card_id, createdAt, sequence: 0 } satisfies Card };
    }),
    update: (part, stream) => show(part, stream, false),
    finish: (part, stream) => show(part, stream, true),
    cancel,
  };
};
