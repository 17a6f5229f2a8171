// Judges a sender against the account's present settings and pairings: on arrival, and again for the turn.
import * as Effect from "effect/Effect";
import { accessFacts, authorize, type DmPolicy, isListed } from "../../domain/access/Access.js";
import { Pairing } from "../../domain/access/Pairing.js";
import type { InboundMessage } from "../../domain/inbox/Inbound.js";
import type { Command, MessageRecord } from "../../domain/inbox/InboxRecord.js";
import type { AccessFacts } from "../../domain/turn/TurnFacts.js";
import type { Account } from "../account/Account.js";
import type { StoreError } from "../ports/store/StoreError.js";
import { scopeOf, type ValuesService } from "../ports/store/Values.js";
import { type ValueTable, valueTable } from "../ports/store/ValueTable.js";

export const ApprovedPairings: ValueTable<Pairing> = valueTable(["pairing", "approved"], Pairing);

export const pairingKey = (account: Account, senderId: string): string =>
  scopeOf(account.id, account.identity.binding(), senderId);

export const dmPolicyOf = ({ settings, connection }: Account): DmPolicy =>
  settings.dm ?? (connection.capabilities().personal ? "allowlist" : "pairing");

/** It reads the store only for a direct message from someone who is not listed. */
export const readAccessFacts = (
  account: Account,
  values: ValuesService,
  message: InboundMessage,
  about: { readonly command: Command | undefined; readonly addressed: boolean },
): Effect.Effect<AccessFacts, StoreError> => {
  const { sender, target } = message;
  const dm = dmPolicyOf(account);
  const facts = (paired: boolean): AccessFacts => accessFacts(account.settings, message, { dm, paired, ...about });
  return target.kind === "direct" && dm === "pairing" && !isListed(account.settings.allowFrom, sender)
    ? Effect.map(ApprovedPairings.get(values, pairingKey(account, sender.id)), (found) => facts(found !== undefined))
    : Effect.succeed(facts(false));
};

/** For group history, whose senders never depend on a pairing. */
export const mayStillSpeakInGroup = (account: Account, message: InboundMessage): boolean => {
  const context = { dm: dmPolicyOf(account), paired: false, command: undefined, addressed: true };
  return authorize(message.sender, accessFacts(account.settings, message, context)) === undefined;
};

/** Whether a message that was admitted would be refused now. A prompt has no sender whose access could end. */
export const isRevoked = (
  account: Account,
  values: ValuesService,
  { message, command, trigger }: MessageRecord,
): Effect.Effect<boolean, StoreError> =>
  trigger
    ? Effect.succeed(false)
    : Effect.map(
        readAccessFacts(account, values, message, { command, addressed: true }),
        (facts) => authorize(message.sender, facts) !== undefined,
      );
