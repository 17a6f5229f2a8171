import * as Schema from "effect/Schema";
import {
  type ApiResponse,
  type DeliveryError,
  type DeliveryFailureKind,
  type FailureDetails,
  maybeSent,
  notSent,
} from "../../sdk/index.js";

const Refusal = Schema.Struct({
  ok: Schema.Literal(false),
  error: Schema.String,
  needed: Schema.optional(Schema.String),
});
const isRefusal = Schema.is(Refusal);

export const refusalIn = ({ json }: ApiResponse): typeof Refusal.Type | undefined =>
  isRefusal(json) ? json : undefined;

export const refusedAs =
  (...names: ReadonlyArray<string>) =>
  (answer: ApiResponse): boolean =>
    names.includes(refusalIn(answer)?.error ?? "");

/** Slack says of these that some of the work may have been done. */
const UNCERTAIN =
  /^(fatal_error|internal_error|unknown_error|service_unavailable|request_timeout|messaging_processing_failed)$/;

/** The first match counts. */
const REFUSALS: ReadonlyArray<readonly [RegExp, DeliveryFailureKind, FailureDetails["missing"]?]> = [
  [/^rate_?limited$/, "rate_limit"],
  [/^(not_authed|invalid_auth|token_(revoked|expired)|account_inactive|not_allowed_token_type)$/, "auth"],
  [/^(channel|user)_not_found$/, "not_found", "conversation"],
  [/^(message_not_found|file_not_found|file_deleted)$/, "not_found", "message"],
  [/^(thread_not_found|invalid_thread_ts|cannot_reply_to_message)$/, "not_found", "thread"],
  [/^(invalid_|msg_)|^(no_text|metadata_too_large|block_mismatch)$/, "invalid_payload"],
  [/streaming_state|^stopped_by_user$/, "conflict"],
  [/^(org_login_required|team_added_to_org|external_channel_migrating)$/, "transient"],
  [/^(missing_scope|not_in_channel|is_archived|no_permission|edit_window_closed|not_reactable)$/, "permission"],
  [/^cant_|restricted|_(denied|disabled|not_allowed)$/, "permission"],
];

export const addScopes = (scopes: string): string => `Add ${scopes} under OAuth & Permissions, and reinstall the app.`;

const remedyFor = ({ error, needed }: typeof Refusal.Type, kind: DeliveryFailureKind): string => {
  if (kind === "auth") return " Check that token is the bot's (xoxb-) and appToken is the app's (xapp-).";
  if (error === "missing_scope") return ` ${addScopes(needed ?? "the scope")}`;
  return error === "not_in_channel" ? " Invite the bot to the channel." : "";
};

export const classify = (answer: ApiResponse): DeliveryError | undefined => {
  const refusal = refusalIn(answer);
  if (refusal === undefined || answer.status >= 500) return undefined;
  const said = `Slack answered ${refusal.error.slice(0, 80)}.`;
  if (UNCERTAIN.test(refusal.error)) return maybeSent(said);
  const [, kind = "unknown", missing] = REFUSALS.find(([pattern]) => pattern.test(refusal.error)) ?? [];
  return notSent(kind, said + remedyFor(refusal, kind), { missing, retryAfterMs: answer.retryAfterMs });
};
