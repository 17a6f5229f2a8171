import * as Data from "effect/Data";
import type { WebhookResponse } from "../../sdk/index.js";

const STATUS = {
  invalid: 400,
  unauthorized: 401,
  not_found: 404,
  method_not_allowed: 405,
  too_large: 413,
  rate_limited: 429,
} as const;

/** A request that the visitor is told the reason for. It is an everyday event, unlike a forged webhook. */
export class ChatRefusal extends Data.TaggedError("ChatRefusal")<{
  readonly error: keyof typeof STATUS;
  readonly message: string;
  readonly retryAfterSeconds?: number;
}> {}

export const refusalResponse = ({ error, message, retryAfterSeconds }: ChatRefusal): WebhookResponse => ({
  status: STATUS[error],
  body: { error, message },
  headers: retryAfterSeconds === undefined ? {} : { "retry-after": String(retryAfterSeconds) },
});
