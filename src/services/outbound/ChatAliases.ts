// Some chats have two addresses, such as a person's id and the id of the direct chat with them. A turn teaches which
// chat an alias stands for, so that sends to either are kept in one order, and a schedule finds the chat's session.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { InboundMessage } from "../../domain/inbox/Inbound.js";
import type { MessageTarget } from "../../domain/message/Message.js";
import type { Account } from "../account/Account.js";
import type { Changes } from "../ports/store/Change.js";
import type { StoreError } from "../ports/store/StoreError.js";
import type { ValuesService } from "../ports/store/Values.js";
import { forEachPage, valueTable } from "../ports/store/ValueTable.js";

const Aliases = valueTable(
  "chat aliases",
  Schema.Struct({ account: Schema.String, identity: Schema.String, chatId: Schema.String }),
);
const KEPT_MS = 90 * 24 * 60 * 60_000;
const PAGE = 256;
const MAX_ACCOUNTS = 100;

/** The alias comes first, so that it can be looked for in every account. An `@name` has no case. */
const keyOf = (alias: string, accountId: string): string =>
  `${alias.startsWith("@") ? alias.toLowerCase() : alias} ${accountId}`;

export const learnAliases = (account: Account, { target, sender, chatAliases = [] }: InboundMessage): Changes => {
  const { isAlias, directTarget } = account.adapter;
  if (isAlias === undefined) return [];
  const people = target.kind === "direct" ? [sender.id, ...(sender.aliases ?? [])] : [];
  const addresses = people.flatMap((id) => {
    const direct = directTarget?.(id);
    return typeof direct === "object" ? direct.id : [];
  });
  const value = { account: account.id, identity: account.identity.binding(), chatId: target.id };
  return [...new Set([...addresses, ...chatAliases])]
    .filter((address) => address !== target.id && isAlias(address))
    .map((alias) => Aliases.put(keyOf(alias, account.id), value, account.now() + KEPT_MS));
};

/** The target under the id by which its own messages arrive, if that is known. */
export const resolveAlias = (
  account: Account,
  values: ValuesService,
  target: MessageTarget,
): Effect.Effect<MessageTarget, StoreError> =>
  Effect.map(Aliases.get(values, keyOf(target.id, account.id)), (known) =>
    known && account.identity.owns(known.identity) ? { ...target, id: known.chatId } : target,
  );

/**
 * The chat in whose order a send to this target belongs. Until new credentials have logged in, they are taken for the
 * same bot's. If they are not, the send still goes to its own address.
 */
export const chatForOrder = (
  { id, identity }: Account,
  values: ValuesService,
  target: MessageTarget,
): Effect.Effect<MessageTarget, StoreError> =>
  Effect.map(Aliases.get(values, keyOf(target.id, id)), (known) =>
    known && (identity.current() === undefined || identity.owns(known.identity))
      ? { ...target, id: known.chatId }
      : target,
  );

/** Each alias that an account has learnt, with the id of its chat. */
export const aliasesOf = Effect.fnUntraced(function* (
  values: ValuesService,
  accountId: string,
): Effect.fn.Return<ReadonlyArray<readonly [alias: string, chatId: string]>, StoreError> {
  const found: Array<readonly [string, string]> = [];
  yield* forEachPage(
    (after) => Aliases.list(values, PAGE, { after }),
    (page) =>
      Effect.sync(() => {
        for (const { key, value } of page)
          if (value.account === accountId) found.push([key.slice(0, -accountId.length - 1), value.chatId]);
      }),
  );
  return found;
});

/** The chats that an address stands for, in any of these accounts. */
export const chatsOfAlias = (
  values: ValuesService,
  alias: string,
  accounts: ReadonlyArray<string> | undefined,
): Effect.Effect<ReadonlyArray<string>, StoreError> =>
  Effect.map(Aliases.list(values, MAX_ACCOUNTS, { after: keyOf(alias, ""), before: keyOf(alias, "~") }), (found) => [
    ...new Set(found.flatMap(({ value }) => (accounts?.includes(value.account) === false ? [] : value.chatId))),
  ]);
