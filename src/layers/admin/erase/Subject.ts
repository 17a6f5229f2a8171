// Decides which stored rows belong to the sender or the account that is being erased. Rows are judged by their raw
// JSON, so that one which no longer decodes is erased too.
import * as Predicate from "effect/Predicate";
import { indexKey } from "../../../domain/IndexKey.js";
import { parseJson } from "../../../sdk/decode.js";
import type { ChannelCopy } from "../../../services/account/ChannelCopies.js";

export interface Subject {
  readonly account: string;
  /** The account is still in the config, so it keeps what it needs to run. */
  readonly isConfigured: boolean;
  /** Left out, the subject is the whole account. */
  readonly person?: Person;
  /** The events and intents found so far. Other rows are found by pointing at these. */
  readonly records: Set<string>;
}

export interface Person {
  /** Their ids and the ids of their direct chats, each as given and in its indexed form. */
  readonly ids: Set<string>;
  /** How transcripts name them. */
  readonly names: Set<string>;
}

export const addId = ({ ids }: Person, id: unknown): void => {
  if (typeof id === "string" && id !== "") ids.add(id).add(indexKey(id));
};

export const field = (value: unknown, ...path: ReadonlyArray<string | number>): unknown =>
  path.reduce((inside, key) => (Predicate.hasProperty(inside, key) ? inside[key] : undefined), value);

export const listIn = (value: unknown): ReadonlyArray<unknown> => (Array.isArray(value) ? value : []);

const isIn = (set: ReadonlySet<string>, value: unknown): boolean => typeof value === "string" && set.has(value);

export const isTheirs = ({ ids }: Person, actor: unknown): boolean =>
  [field(actor, "id"), ...listIn(field(actor, "aliases"))].some((id) => isIn(ids, id));

/** Whether an outbound message is a reply to them, or is for their eyes only. */
export const isAddressedTo = ({ ids }: Person, message: unknown): boolean =>
  isIn(ids, field(message, "privateTo")) || isIn(ids, field(message, "relation", "senderId"));

/** A conversation is the JSON list of its chat and its thread. */
export const isTheirChat = ({ ids }: Person, conversation: unknown): boolean =>
  isIn(ids, field(parseJson(String(conversation)), 0));

const pointsAtRecord = ({ records }: Subject, text: string): boolean =>
  text.match(/\b(?:in|out)_\w+/g)?.some((id) => records.has(id)) ?? false;

/** The start of a string that reads the same in JSON, however deeply that is nested. */
const unescapedStart = (text: string): string => text.split(/["\\\p{Cc}\p{Cs}]/u, 1)[0] ?? "";

/**
 * A quick test of raw JSON, which is false only if that holds none of the subject's ids and records, and none of `names`.
 * It spares most of a large store from being parsed.
 */
export const mayMention = (
  { account, person, records }: Subject,
  names: Iterable<string> = [],
): ((json: string) => boolean) => {
  const ids = Array.from(person?.ids ?? [account], (id) => `"${unescapedStart(id)}`);
  const parts = [...ids, ...Array.from(names, unescapedStart)];
  return (json) =>
    parts.some((part) => json.includes(part)) ||
    (json.match(/"(?:in|out)_[^"]*/g)?.some((id) => records.has(id.slice(1))) ?? false);
};

/** The fields in which stored values name a person or their chat. */
const PERSON_KEYS = [
  "sender",
  "senderId",
  "userId",
  "customer",
  "to",
  "chatId",
  "target",
  "conversation",
  "privateTo",
  "by",
];

/** Calls `test` with each key and value, at any depth, and inside JSON that is stored as a string. */
const anyField = (value: unknown, test: (key: string, value: unknown) => boolean): boolean => {
  if (typeof value === "string") return value.startsWith("{") && anyField(parseJson(value), test);
  if (!Predicate.isObject(value)) return false;
  return Object.entries(value).some(([key, inside]) => test(key, inside) || anyField(inside, test));
};

const namesPerson = (person: Person, value: unknown): boolean =>
  anyField(value, (key, inside) => PERSON_KEYS.includes(key) && (isIn(person.ids, inside) || isTheirs(person, inside)));

const keyHolds = (key: string, id: string): boolean =>
  key === id ||
  key.includes(JSON.stringify(id)) ||
  [..." :/"].some((mark) => key.startsWith(id + mark) || key.endsWith(mark + id) || key.includes(mark + id + mark));

/** A shorter id could be a message's number. */
const SHORTEST_ID_IN_KEY = 5;

export const isInKey = ({ ids }: Person, key: string): boolean =>
  [...ids].some((id) => id.length >= SHORTEST_ID_IN_KEY && keyHolds(key, id));

/** Value tables whose second name is not an account's. */
const SHARED_TABLES = ["alert", "callbacks", "notify", "pairing", "schedule", "update keys"];
/**
 * Only removing an account or revoking a key deletes from most of these. `identity` and `channel copies` are deleted last,
 * on their own. A chain's timer holds only ids, and moves another's send on past an erased step.
 */
const NEVER_ERASED = /^(account|apiKey|chain timers$|channel copies$|identity$|presence$|schedule$)/;
/** What a configured account needs so as to stay logged in, and to receive each event once. */
const NEEDED_TO_RUN = ["login", "cursor", "command menu"];

export interface StoredValueRow {
  readonly scope: string;
  readonly name: string;
  readonly content: string;
  readonly expires: boolean;
}

export const isSubjectsValue = (subject: Subject, { scope, name, content, expires }: StoredValueRow): boolean => {
  const { account, person, isConfigured } = subject;
  const [table = "", ...parts] = listIn(parseJson(scope)).map(String);
  if (NEVER_ERASED.test(table) || ((person || isConfigured) && NEEDED_TO_RUN.includes(table))) return false;
  // The audit log outlives an account, and so does what is about to be added to it.
  if (!person && (table === "unfinished change" || (table === "moved" && isConfigured))) return false;
  // A chat's entries hold what people typed, which could be anything.
  if (table === "chat") return parts[0] === account && (!person || isIn(person.ids, parts[1]));
  if (pointsAtRecord(subject, `${scope} ${name} ${content}`)) return true;

  const value = parseJson(content);
  const isShared = parts.length === 0 || SHARED_TABLES.includes(table);
  // Session keys and pairing keys are JSON lists that start with the account.
  const startsWithAccount = (key: string): boolean => key.startsWith(`[${JSON.stringify(account)},`);
  const isAccounts =
    [name, ...parts].some(startsWithAccount) ||
    (isShared ? anyField(value, (key, inside) => key === "account" && inside === account) : parts[0] === account);
  if (!isAccounts) return false;
  // What a channel keeps for good is its position on the platform, and what expires is a cache.
  const isPosition = table === "adapter" && !expires;
  if (!person) return !(isConfigured && isPosition);
  // Version 0.1.0 did not record whom linked WhatsApp's copies of sent messages were for, so any erasure takes them all.
  if (table === "adapter" && name.startsWith("sent:3EB0") && typeof value === "string") return true;
  const keys = [name, ...parts.filter((part) => part !== account)];
  if ([...person.ids].some((id) => keys.some((key) => keyHolds(key, id)))) return true;
  if (isInKey(person, String(field(value, "eventKey") ?? ""))) return true;
  return !isPosition && (isIn(person.ids, field(value, "limited") ?? value) || namesPerson(person, value));
};

export const isSubjectsCopy = ({ account, person, records }: Subject, copy: ChannelCopy): boolean =>
  records.has(copy.recordId) || (copy.account === account && (!person || copy.people.some((id) => person.ids.has(id))));

/** A session key is the JSON list of an account, its identity, a chat and perhaps a thread. */
export const isSubjectsTurn = (subject: Subject, session: string, entries: string): boolean => {
  const { account, person } = subject;
  const [owner, , chat, ...rest] = listIn(parseJson(session));
  if (owner !== account) return false;
  if (!person || [chat, field(rest.at(-1), "holderId")].some((id) => isIn(person.ids, id))) return true;
  return listIn(parseJson(entries)).some((entry) => {
    const [turnId, name, text] = [field(entry, "turnId"), field(entry, "name"), String(field(entry, "text"))];
    // Version 0.1.0 stored no turn id, and a quote has only its author's name.
    const isTheirTurn = turnId === undefined ? isIn(person.names, name) : isIn(subject.records, turnId);
    return (
      isTheirTurn ||
      isIn(person.ids, field(entry, "privateTo")) ||
      [...person.names].some((theirs) => text.includes(` ${theirs}: "`))
    );
  });
};

export const isSubjectsLogEvent = (subject: Subject, event: unknown): boolean => {
  const { account, person, records } = subject;
  const [type, data] = [field(event, "type"), field(event, "data")];
  if (type === "account") return !person && field(data, "id") === account;
  if (isIn(records, field(data, "id")) || isIn(records, field(data, "eventId"))) return true;
  if (field(data, "account") !== account) return false;
  // What operators did to an account stays on record.
  return person ? namesPerson(person, data) : type !== "audit";
};
