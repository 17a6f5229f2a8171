import * as Schema from "effect/Schema";
import { type ApiResponse, type DeliveryError, errorPrefix, notSent, statusFailure } from "../../sdk/index.js";

const isRefusal = Schema.is(Schema.Struct({ message: Schema.String }));

export const isDeadReplyToken = (error: DeliveryError): boolean =>
  error.certainty === "not_sent" && /invalid reply token/i.test(error.message);

export const classify = ({ status, json, retryAfterMs }: ApiResponse): DeliveryError | undefined => {
  if (status < 400 || !isRefusal(json)) return undefined;
  const message = `LINE answered ${status}: ${errorPrefix(json.message)}`;
  if (status === 401) return notSent("auth", `${message}. Issue the channel access token again.`);
  // The quota comes back next month, so waiting is no remedy.
  if (status === 429 && /monthly limit/i.test(json.message)) {
    return notSent("permission", "LINE's monthly message quota is used up. Raise the plan's limit, then retry.");
  }
  if (status === 400 && /quote token/i.test(json.message)) return notSent("not_found", message, { missing: "quote" });
  if (status === 400 && /failed to send messages|property, 'to'/i.test(json.message)) {
    return notSent("not_found", `${message}. LINE does not know this recipient.`, { missing: "conversation" });
  }
  return statusFailure(status, message, { retryAfterMs, scope: "account" });
};
