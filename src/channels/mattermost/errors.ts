import * as Schema from "effect/Schema";
import { type ApiResponse, type DeliveryError, maybeSent, notSent, statusFailure } from "../../sdk/index.js";

/** Only the id is used: the message beside it is translated, and can quote the request. */
const isRefusal = Schema.is(Schema.Struct({ id: Schema.String }));

export const classify = ({ status, json, body, retryAfterMs }: ApiResponse): DeliveryError | undefined => {
  // The server streams the list of channels. For an account in none it writes `[`, and then this error, under 200.
  if (status === 200 && json === undefined && /^\[\s*\{[^{}]*get_channels\.not_found/.test(body.toString()))
    return notSent("not_found", "The account is in no channel");
  if (status === 401) {
    return notSent(
      "auth",
      "Mattermost says that the token is wrong. Make a new one under Integrations > Bot Accounts.",
    );
  }
  // The limit is on the caller, whatever the channel.
  if (status === 429) return notSent("rate_limit", "Mattermost answered 429", { retryAfterMs, scope: "account" });
  if (status < 400 || !isRefusal(json)) return undefined;
  const { id } = json;
  const message = `Mattermost answered ${status}: ${id.slice(0, 120)}`;
  if (id.endsWith("deduplicate_create_post.pending"))
    return maybeSent(`${message}. An earlier attempt is still being saved.`);
  // Uploads are switched off.
  if (status === 501) return notSent("permission", message);
  if (status >= 500) return undefined;
  if (id.includes("root_id")) return notSent("not_found", message, { missing: "thread" });
  if (id.includes("can_not_post_to_deleted")) return notSent("not_found", message, { missing: "conversation" });
  if (id.includes("permissions_time_limit")) return notSent("permission", message);
  if (status === 403) return notSent("permission", `${message}. Check that the bot is in the team and the channel.`);
  return statusFailure(status, message, {
    missing: status === 404 && id.startsWith("app.post.") ? "message" : undefined,
  });
};
