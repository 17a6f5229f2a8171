import * as Effect from "effect/Effect";
import { type Principal, ROOT } from "../../domain/access/Principal.js";
import type { Installation } from "../../domain/admin/AccountRequests.js";
import { StoredAccounts, type StoredAccountsService } from "../../services/account/StoredAccounts.js";
import type { StoreError } from "../../services/ports/store/StoreError.js";
import type { SlackAppConfig } from "../config/SlackAppConfig.js";

export type SlackApp = SlackAppConfig & { readonly name: string };

/** Who a change is recorded for when Slack, or a visitor to a public install page, has made it. */
export const appPrincipal = ({ name }: SlackApp): Principal => ({
  ...ROOT,
  id: `slack:${name}`,
  name: `Slack app ${name}`,
});

export interface Workspace {
  /** Its account. */
  readonly id: string;
  readonly installation: Installation;
}

const search = (accounts: StoredAccountsService, app: string, workspaceId: string): Workspace | undefined => {
  for (const [id, { installation }] of accounts.all()) {
    if (installation?.workspaceId === workspaceId && installation.app === app) return { id, installation };
  }
  return undefined;
};

/** Another node may have taken the installation a moment ago, so a miss reads the store. */
export const findWorkspace = (
  { name }: SlackApp,
  workspaceId: string,
): Effect.Effect<Workspace | undefined, StoreError, StoredAccounts> =>
  Effect.flatMap(StoredAccounts, (accounts) => {
    const known = search(accounts, name, workspaceId);
    return known ? Effect.succeed(known) : Effect.map(accounts.sync, () => search(accounts, name, workspaceId));
  });
