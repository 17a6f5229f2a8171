// Reads pages of a conversation or a thread.
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import { type DeliveryError, lenient } from "../../sdk/index.js";
import type { Params, WebApi } from "./api.js";
import { Post } from "./content.js";

export const PAGE_SIZE = 200;

const Stored = Schema.Struct({ ...Post.fields, latest_reply: lenient(Schema.String) });
export type Stored = typeof Stored.Type;
const decodeStored = Schema.decodeUnknownOption(Stored);

export const NextPage = lenient(Schema.Struct({ next_cursor: lenient(Schema.String) }));
const Page = Schema.Struct({ messages: Schema.Array(Schema.Unknown), response_metadata: NextPage });

/** A message that cannot be decoded is left out. `next` is empty on the last page. */
export const readPage = (
  api: WebApi,
  method: "conversations.history" | "conversations.replies",
  params: Params,
): Effect.Effect<{ readonly posts: ReadonlyArray<Stored>; readonly next: string | undefined }, DeliveryError> =>
  Effect.map(api.call(method, { limit: PAGE_SIZE, include_all_metadata: true, ...params }, Page), (page) => ({
    posts: page.messages.flatMap((message) => Option.toArray(decodeStored(message))),
    next: page.response_metadata?.next_cursor || undefined,
  }));
