import * as Schema from "effect/Schema";
import { MAX_ATTACHMENT_BYTES, Setting } from "../../sdk/index.js";

const { Flag, Int, List, Secret, Text, TimeLimit, withDefault } = Setting;
const MB = 1_000_000;
const DAY_MS = 24 * 60 * 60_000;

/** A page's address is taken for its origin, since that is what people copy from the browser. */
const Origin = Schema.transform(
  Text.pipe(
    Schema.filter(
      (text) =>
        text === "*" ||
        (/^https?:\/\/[^*]+$/i.test(text) && URL.canParse(text)) ||
        'expected an origin such as https://shop.example, or "*" for any',
    ),
  ),
  Schema.String,
  { decode: (text) => (text === "*" ? text : new URL(text).origin), encode: (origin) => origin },
);

export interface Allowance {
  readonly requestsPerMinute: number;
  readonly messagesPerMinute: number;
  readonly uploadBytesPerHour: number;
  /** Event streams that are open at once. */
  readonly connections: number;
}

const allowance = (defaults: Allowance) =>
  withDefault(
    Schema.Struct({
      requestsPerMinute: withDefault(Int(1, 1e9), defaults.requestsPerMinute),
      messagesPerMinute: withDefault(Int(1, 1e9), defaults.messagesPerMinute),
      uploadBytesPerHour: withDefault(Int(0, 1e12), defaults.uploadBytesPerHour),
      connections: withDefault(Int(1, 1e6), defaults.connections),
    }),
    defaults,
  );

export const WebConfig = Schema.Struct({
  /** The sites that may show the chat. The gateway's own chat page always may. */
  origins: withDefault(List(Origin), []),
  /** The site signs its visitors' tokens with it. */
  secret: Schema.optional(Secret),
  /** Whether visitors without a signed token are served. Left out, they are unless there is a `secret`. */
  anonymous: Schema.optional(Flag),
  /** How long a message or a file stays in a visitor's history. */
  history: withDefault(TimeLimit, 30 * DAY_MS),
  maxMessageLength: withDefault(Int(1, 100_000), 4000),
  maxFileBytes: withDefault(Int(0, MAX_ATTACHMENT_BYTES), 10 * MB),
  perVisitor: allowance({ requestsPerMinute: 300, messagesPerMinute: 20, uploadBytesPerHour: 30 * MB, connections: 8 }),
  perAddress: allowance({
    requestsPerMinute: 2000,
    messagesPerMinute: 120,
    uploadBytesPerHour: 100 * MB,
    connections: 200,
  }),
});
export type WebConfig = typeof WebConfig.Type;
