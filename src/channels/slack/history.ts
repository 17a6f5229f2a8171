// Reads pages of a conversation or a thread.
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Schedule from "effect/Schedule";
import * as Schema from "effect/Schema";
import { type DeliveryError, lenient } from "../../sdk/index.js";
import type { Params, WebApi } from "./api.js";
import { Post } from "./content.js";

const PAGE_SIZE = 200;
const RATE_LIMIT_WAIT_MS = 60_000;

const Stored = Schema.Struct({ ...Post.fields, latest_reply: lenient(Schema.String) });
export type Stored = typeof Stored.Type;
const decodeStored = Schema.decodeUnknownOption(Stored);

export const NextPage = lenient(Schema.Struct({ next_cursor: lenient(Schema.String) }));
const Page = Schema.Struct({ messages: Schema.Array(Schema.Unknown), response_metadata: NextPage });

export interface HistoryPage {
  readonly posts: ReadonlyArray<Stored>;
  /** False if a message could not be decoded, and was left out. */
  readonly isWhole: boolean;
  /** Undefined on the last page. */
  readonly next: string | undefined;
}

/** A time in the form of a message's `ts`. */
export const tsOf = (ms: number): string => (ms / 1000).toFixed(6);

export const readPage = (
  api: WebApi,
  method: "conversations.history" | "conversations.replies",
  params: Params,
): Effect.Effect<HistoryPage, DeliveryError> =>
  Effect.map(api.call(method, { limit: PAGE_SIZE, include_all_metadata: true, ...params }, Page), (page) => {
    const posts = page.messages.flatMap((message) => Option.toArray(decodeStored(message)));
    return {
      posts,
      isWhole: posts.length === page.messages.length,
      next: page.response_metadata?.next_cursor || undefined,
    };
  });

/** Waits out rate limits and a few passing faults, so that neither ends the connection or starts the reading afresh. */
export const withRetries = <A>(call: Effect.Effect<A, DeliveryError>): Effect.Effect<A, DeliveryError> =>
  call.pipe(
    Effect.retry({
      while: ({ kind }) => kind === "rate_limit",
      schedule: Schedule.addDelay(Schedule.identity<DeliveryError>(), ({ retryAfterMs = RATE_LIMIT_WAIT_MS }) =>
        Math.max(1000, retryAfterMs),
      ),
    }),
    Effect.retry({ while: ({ kind }) => kind === "transient", schedule: Schedule.exponential("1 second"), times: 8 }),
  );
