import * as Schema from "effect/Schema";
import { type ApiResponse, type DeliveryError, errorPrefix, notSent, statusFailure } from "../../sdk/index.js";

const Text = Schema.optional(Schema.String);
const isRefusal = Schema.is(Schema.Struct({ error: Schema.Struct({ code: Text, message: Text }) }));

/** The stream has run out of its two minutes, or was completed. Its message can still be edited. */
export const isStreamOver = (error: DeliveryError): boolean =>
  error.kind === "permission" && /exceeded streaming time|already completed/i.test(error.message);

/** A press of Stop sends no activity: Teams only refuses the stream's next update. */
export const isStoppedByReader = (error: DeliveryError): boolean =>
  error.kind === "permission" && /cancell?ed by user/i.test(error.message);

export const classify = ({ status, json, retryAfterMs }: ApiResponse): DeliveryError | undefined => {
  const error = isRefusal(json) ? json.error : undefined;
  const message = `Teams answered ${status}${error ? ` ${error.code}: ${errorPrefix(error.message)}` : ""}`;
  if (status < 300) return error && notSent("unknown", message);
  // Another operation on the same conversation got in first.
  if (status === 412) return notSent("transient", message);
  if (status === 401) return notSent("auth", `${message}. Check appId, and tenantId if the bot is single-tenant.`);
  if (status === 403 && /ConversationBlockedByUser|MessageWritesBlocked/.test(JSON.stringify(json ?? "")))
    return notSent("permission", message, { blocked: true });
  const missing = error?.code === "ConversationNotFound" ? "conversation" : "message";
  return statusFailure(status, message, { retryAfterMs, missing: status === 404 ? missing : undefined });
};
