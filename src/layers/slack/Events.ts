// An app's one events URL: each request goes to the account of its workspace.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { verifySigned } from "../../channels/slack/signature.js";
import { maybe } from "../../sdk/maybe.js";
import { decodeWebhookBody } from "../../sdk/webhook.js";
import { Accounts } from "../../services/account/Accounts.js";
import { type AccountChangeError, StoredAccounts } from "../../services/account/StoredAccounts.js";
import type { WebhookRefused, WebhookRequest } from "../../services/ports/Receive.js";
import type { EventLog } from "../../services/ports/store/EventLog.js";
import type { Values } from "../../services/ports/store/Values.js";
import { audited } from "../../services/runtime/Audit.js";
import { asCaller } from "../../services/runtime/Caller.js";
import type { Events } from "../../services/runtime/Events.js";
import type { OutgoingResponse } from "../http/Exchange.js";
import { serveWebhook } from "../http/Hooks.js";
import { appPrincipal, findWorkspace, type SlackApp } from "./Workspaces.js";

const { Struct } = Schema;
const Text = maybe(Schema.String);
const WithId = maybe(Struct({ id: Text }));
/** A slash command is a form, where it is text. */
const IsOrgWide = maybe(Schema.Union(Schema.Boolean, Schema.String));

const Ids = Struct({ team_id: Text, enterprise_id: Text, is_enterprise_install: IsOrgWide });

const Routed = Struct({
  ...Ids.fields,
  type: Text,
  challenge: Text,
  event_time: maybe(Schema.Number),
  event: maybe(Schema.Unknown),
  authorizations: maybe(Schema.Array(Ids)),
  team: WithId,
  enterprise: WithId,
  user: maybe(Struct({ team_id: Text })),
  view: maybe(Struct({ app_installed_team_id: Text })),
});
type Routed = typeof Routed.Type;

const Posted = Schema.Union(Struct({ payload: Schema.parseJson(Routed) }), Routed);

const endsInstallation = Schema.is(
  Schema.Union(
    Struct({ type: Schema.Literal("app_uninstalled") }),
    Struct({ type: Schema.Literal("tokens_revoked"), tokens: Struct({ bot: Schema.NonEmptyArray(Schema.String) }) }),
  ),
);

/** In a channel that two workspaces share, `team_id` can be the sender's. `authorizations` names the installation. */
const workspaceOf = (payload: Routed): string | undefined => {
  const ids = payload.authorizations?.[0] ?? payload;
  const enterprise = ids.enterprise_id ?? payload.enterprise?.id;
  if (String(ids.is_enterprise_install) === "true") return enterprise;
  return payload.view?.app_installed_team_id ?? ids.team_id ?? payload.team?.id ?? payload.user?.team_id ?? enterprise;
};

const OK: OutgoingResponse = { status: 200 };

export const serveEvents = Effect.fnUntraced(function* (
  app: SlackApp,
  request: WebhookRequest,
): Effect.fn.Return<
  OutgoingResponse,
  WebhookRefused | AccountChangeError,
  Accounts | StoredAccounts | EventLog | Events | Values
> {
  yield* verifySigned(request, app.signingSecret);
  const posted = yield* decodeWebhookBody(request, Posted);
  const payload = "payload" in posted ? posted.payload : posted;
  if (payload.type === "url_verification") return { status: 200, body: { challenge: payload.challenge } };
  const workspaceId = workspaceOf(payload);
  const found = workspaceId ? yield* findWorkspace(app, workspaceId) : undefined;
  // Slack turns off an app's events for all its workspaces when too many are refused.
  if (found === undefined)
    return yield* Effect.as(Effect.logDebug(`Slack app ${app.name} is not installed in ${workspaceId}`), OK);
  if (!endsInstallation(payload.event)) return yield* serveWebhook(yield* Accounts, found.id, request);

  // A late retry must not remove a newer installation.
  if (((payload.event_time ?? Number.POSITIVE_INFINITY) + 1) * 1000 < found.installation.at) return OK;
  const removed = audited("uninstallSlackApp", () => ({ account: found.id }), (yield* StoredAccounts).remove(found.id));
  // Slack sends two events for one uninstallation, in either order.
  yield* Effect.catchTag(asCaller(appPrincipal(app), removed), "NotFound", () => Effect.void);
  return OK;
});
