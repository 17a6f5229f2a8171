// Finds conversations, and reads one with both of its directions.
import * as Effect from "effect/Effect";
import type {
  ConversationList,
  ConversationPage,
  ListConversations,
  ShowConversation,
} from "../../domain/admin/Conversations.js";
import { requireKnownAccount } from "./AccountLookup.js";
import { type AdminReturn, accountFilter, requireQueries } from "./AdminContext.js";
import { describeWithAnswers } from "./Answers.js";
import { searchEvents, searchIntents } from "./Search.js";
import { describeIntents } from "./WaitingFor.js";

export const listConversations = Effect.fnUntraced(function* ({
  search = "",
  account,
  limit = 25,
}: typeof ListConversations.Type): AdminReturn<ConversationList> {
  if (account !== undefined) yield* requireKnownAccount(account);
  return yield* (yield* requireQueries).findConversations(search.trim(), yield* accountFilter(account), limit);
});

/** After its prefix an id starts with its time, so this orders events and sends together. */
const positionOf = (id: string): string => id.slice(id.indexOf("_") + 1);

export const showConversation = Effect.fnUntraced(function* ({
  cursor,
  limit = 50,
  bodies,
  ...chat
}: typeof ShowConversation.Type): AdminReturn<ConversationPage> {
  const paging = { order: "newest", limit } as const;
  const events = yield* searchEvents({ ...chat, cursor: cursor && `in_${positionOf(cursor)}` }, paging);
  const intents = yield* searchIntents({ ...chat, cursor: cursor && `out_${positionOf(cursor)}` }, paging);
  const ids = [...events.items, ...intents.items]
    .map(({ id }) => id)
    .sort((a, b) => (positionOf(a) < positionOf(b) ? 1 : -1));
  const shown = ids.slice(0, limit);
  const isShown = ({ id }: { readonly id: string }): boolean => shown.includes(id);
  const byId = new Map<string, ConversationPage["items"][number]>();
  for (const event of yield* describeWithAnswers(events.items.filter(isShown), bodies)) byId.set(event.id, { event });
  for (const intent of yield* describeIntents(intents.items.filter(isShown), bodies)) byId.set(intent.id, { intent });
  const hasMore = ids.length > limit || events.next !== undefined || intents.next !== undefined;
  return { items: shown.flatMap((id) => byId.get(id) ?? []), next: hasMore ? shown.at(-1) : undefined };
});
