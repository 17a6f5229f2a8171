// The two pages of Slack's OAuth flow: one sends the browser to Slack, and the other takes it back.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Granted, requestTokens } from "../../channels/slack/oauth.js";
import { ALL_SCOPES } from "../../channels/slack/scopes.js";
import { principalOf } from "../../domain/access/ApiKey.js";
import { canUseAccount, isPermitted, type Principal, ROOT } from "../../domain/access/Principal.js";
import { type AccountChangeError, StoredAccounts } from "../../services/account/StoredAccounts.js";
import { findKey } from "../../services/admin/ApiKeys.js";
import type { EventLog } from "../../services/ports/store/EventLog.js";
import type { StoreError } from "../../services/ports/store/StoreError.js";
import { Values } from "../../services/ports/store/Values.js";
import { valueTable } from "../../services/ports/store/ValueTable.js";
import type { Http } from "../../services/ports/transport/Http.js";
import { audited } from "../../services/runtime/Audit.js";
import { asCaller } from "../../services/runtime/Caller.js";
import type { Events } from "../../services/runtime/Events.js";
import type { IncomingRequest, OutgoingResponse } from "../http/Exchange.js";
import { type InstallState, newState, readState, signState } from "./InstallLink.js";
import { appPrincipal, findWorkspace, type SlackApp } from "./Workspaces.js";

const COOKIE = "waybill_slack_install";
const UsedStates = valueTable("slackInstall", Schema.Boolean);
const PRIVATE = { "cache-control": "no-store", "referrer-policy": "no-referrer" };

/** Plain text, so that a workspace's name can never be markup. */
const page = (status: number, body: string): OutgoingResponse => ({ status, body: `${body}\n`, headers: PRIVATE });
const redirect = (location: URL, headers?: Record<string, string>): OutgoingResponse => ({
  status: 302,
  headers: { ...PRIVATE, ...headers, location: location.href },
});
const withQuery = (url: string, query: Record<string, string>): URL => {
  const address = new URL(url);
  for (const [name, value] of Object.entries(query)) address.searchParams.set(name, value);
  return address;
};

const EXPIRED = page(400, "This installation link has expired, or has been used. Start again with a new one.");

const callbackUrl = ({ publicUrl, name }: SlackApp): string => `${publicUrl}/slack/${name}/callback`;

export const serveInstall = Effect.fnUntraced(function* (
  app: SlackApp,
  { query }: IncomingRequest,
): Effect.fn.Return<OutgoingResponse, StoreError, Values> {
  const link = query.get("link");
  if (link === null && !app.public)
    return page(403, "This app is installed by invitation. Ask for an installation link.");
  const state = link === null ? yield* newState() : yield* readState(app, link);
  if (state === undefined || (link !== null && (!state.link || (yield* UsedStates.get(yield* Values, state.nonce)))))
    return EXPIRED;
  const { pathname, protocol } = new URL(callbackUrl(app));
  const authorize = withQuery(app.authorizeUrl, {
    client_id: app.clientId,
    scope: (app.scopes ?? ALL_SCOPES).join(","),
    redirect_uri: callbackUrl(app),
    state: signState(app, state),
  });
  // The cookie ties the callback to the browser that began here.
  const cookie = `${COOKIE}=${state.nonce}; Path=${pathname}; Max-Age=3600; HttpOnly; SameSite=Lax`;
  return redirect(authorize, { "set-cookie": protocol === "https:" ? `${cookie}; Secure` : cookie });
});

/** Undefined if the link's key has lost the account since, or the app is no longer public. */
const installerOf = Effect.fnUntraced(function* (
  app: SlackApp,
  { link }: InstallState,
): Effect.fn.Return<Principal | undefined, StoreError, Values> {
  if (link === undefined) return app.public ? appPrincipal(app) : undefined;
  if (link.by === ROOT.id) return ROOT;
  const key = yield* findKey(link.by);
  const principal = key && principalOf(key);
  return principal && isPermitted(principal, "accounts") && canUseAccount(principal, link.account)
    ? principal
    : undefined;
});

export const serveCallback = Effect.fnUntraced(function* (
  app: SlackApp,
  { query, headers }: IncomingRequest,
): Effect.fn.Return<OutgoingResponse, AccountChangeError, Values | StoredAccounts | Http | EventLog | Events> {
  const values = yield* Values;
  const code = query.get("code");
  if (code === null) return page(400, "The app was not installed: it was cancelled, or Slack did not allow it.");
  const state = yield* readState(app, query.get("state") ?? "");
  const installer = state && (yield* installerOf(app, state));
  if (!state || !installer || (yield* UsedStates.get(values, state.nonce))) return EXPIRED;
  if (!headers.cookie?.split(/;\s*/).includes(`${COOKIE}=${state.nonce}`))
    return page(400, "This installation was begun in another browser, or cookies are off. Open the link again.");

  const answer = yield* Effect.either(requestTokens(app, { code, redirect_uri: callbackUrl(app) }, Granted));
  const granted = answer._tag === "Right" ? answer.right : undefined;
  const workspace = granted?.is_enterprise_install ? granted.enterprise : granted?.team;
  if (!granted || !workspace) {
    yield* Effect.logWarning(
      `Slack app ${app.name} was not installed: ${answer._tag === "Left" ? answer.left.message : "Slack named no workspace"}`,
    );
    return page(502, "Slack did not confirm the installation. Open the link again.");
  }

  const accounts = yield* StoredAccounts;
  yield* accounts.sync;
  const existing = yield* findWorkspace(app, workspace.id);
  const id = state.link?.account ?? existing?.id ?? `${app.name}-${workspace.id}`;
  if (existing && existing.id !== id)
    return page(409, "This workspace is connected to another account. Remove the app from the workspace first.");
  if (!state.link && !existing && accounts.all().has(id))
    return page(409, `The name ${id} is taken by another account. Ask for an installation link.`);

  const at = yield* Clock.currentTimeMillis;
  const claim = values.commit([UsedStates.claim(state.nonce, true, at, state.expiresAt)]);
  const isFirstUse = yield* claim.pipe(
    Effect.as(true),
    Effect.catchTag("Conflict", () => Effect.succeed(false)),
  );
  if (!isFirstUse) return EXPIRED;
  const installation = { app: app.name, workspaceId: workspace.id, workspaceName: workspace.name ?? undefined, at };
  const keys = { channel: "slack", token: granted.access_token, refreshToken: granted.refresh_token };
  // Slack has just issued the token, so a login that fails now must not lose it.
  const stored = accounts.put(id, keys, { check: false, installation });
  const recorded = audited("installSlackApp", () => ({ account: id, target: workspace.id }), stored);
  yield* Effect.uninterruptible(asCaller(installer, recorded));
  return app.successUrl
    ? redirect(withQuery(app.successUrl, { account: id }))
    : page(200, `The app is installed in ${workspace.name ?? "your workspace"}. You can close this page.`);
});
