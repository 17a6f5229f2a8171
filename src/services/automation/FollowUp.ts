// Adds a message or a prompt to an existing session, for a hook, a task or a subagent. The session fixes the destination.

import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Predicate from "effect/Predicate";
import * as Schema from "effect/Schema";
import type { FollowUpResult } from "../../domain/inbox/FollowUpResult.js";
import { type InboxRecord, isWork } from "../../domain/inbox/InboxRecord.js";
import { viewOf } from "../../domain/intent/IntentView.js";
import { InvalidMessage, KeyReused, NotFound, SendRequest } from "../../domain/intent/SendRequest.js";
import { Content } from "../../domain/message/Content.js";
import { conversationKey, FollowUpReason } from "../../domain/message/Message.js";
import { assistantEntries, markedPrivate } from "../../domain/turn/Transcript.js";
import { relationAfter, type Trigger } from "../../domain/turn/Trigger.js";
import type { AccountHandle } from "../account/Accounts.js";
import { Accounts } from "../account/Accounts.js";
import { decodeRequest } from "../outbound/DecodeRequest.js";
import { Outbox, type SendError } from "../outbound/Outbox.js";
import { requestProblem } from "../outbound/Validate.js";
import { Inbox } from "../ports/store/Inbox.js";
import { Sessions, sessionKeyOf } from "../ports/store/Sessions.js";
import type { Conflict, StoreError } from "../ports/store/StoreError.js";
import { Values } from "../ports/store/Values.js";
import { Caller, inCallerNamespace } from "../runtime/Caller.js";
import { Events } from "../runtime/Events.js";
import { findSessionRoute, SESSION_REACHABLE_DAYS, type SessionRoute } from "../turn/SessionRoute.js";
import { storePrompt } from "./Prompts.js";

const { optional } = Schema;

export const FollowUpRequest = Schema.Struct({
  /** The `sessionKey` that an agent's turn was given. */
  sessionKey: Schema.String,
  /** Left out, it is `hook`. */
  reason: optional(FollowUpReason),
  /** For the session's agent, in place of a message. */
  prompt: optional(Schema.String),
  /** Who gets the prompt. Left out, it is the agent that people in the session last spoke to. */
  agent: optional(Schema.String),
  ...Content.fields,
  ...SendRequest.pick("atomicity", "priority", "expiresInMs", "idempotencyKey").fields,
  /** Succeed only once the send, or the turn, has ended or is held. */
  wait: optional(Schema.Boolean),
});
export type FollowUpRequest = typeof FollowUpRequest.Type;

type Services = Accounts | Outbox | Inbox | Sessions | Values | Events;
type MessageFields = Omit<FollowUpRequest, "sessionKey" | "reason" | "prompt" | "agent" | "wait">;

interface Session extends SessionRoute {
  readonly key: string;
  readonly identity: string;
  readonly actor: AccountHandle;
}

const { String: Text } = Schema;
const Holder = Schema.Struct({ holderId: Text });
const decodeKey = Schema.decodeOption(Schema.parseJson(Schema.Tuple([Text, Text, Text], Schema.Union(Text, Holder))));
const invalid = (message: string): InvalidMessage => new InvalidMessage({ message });
const noSuchAgent = (name: string): NotFound => new NotFound({ message: `There is no agent "${name.slice(0, 100)}"` });

const findSession = Effect.fnUntraced(function* (
  given: string,
): Effect.fn.Return<Session, SendError, Accounts | Inbox | Values> {
  const parts = Option.getOrUndefined(decodeKey(given));
  if (parts === undefined) return yield* invalid('"sessionKey" is not one: pass it exactly as the turn gave it');
  const [accountId, identity, id, ...rest] = parts;
  const [threadId, holder] = [rest.find(Predicate.isString), rest.find(Schema.is(Holder))];
  const actor = yield* (yield* Accounts).get(accountId);
  // The work is bound to the session's identity, so it is held if new credentials log in as someone else.
  if ((actor.account.identity.current() ?? identity) !== identity) {
    return yield* new NotFound({ message: `The session is over: account ${accountId} is now someone else` });
  }
  const conversation = conversationKey({ kind: "direct", id, threadId });
  // A task can end before the turn that started it does, and a session's route is stored only when a turn ends.
  const [head] = yield* (yield* Inbox).waiting(accountId, conversation, 1);
  const found =
    head?.status === "running" && head.message && head.agent && !head.command
      ? { target: head.message.target, agent: head.agent, observeOnly: head.observeOnly }
      : yield* findSessionRoute(yield* Values, accountId, conversation);
  if (found === undefined) {
    const message = `There is no such session, or it has had no turn for ${SESSION_REACHABLE_DAYS} days`;
    return yield* new NotFound({ message });
  }
  // The address may belong to someone else by now, so the channel is told who held it.
  const target = { ...found.target, ...holder };
  return { ...found, target, key: sessionKeyOf(accountId, identity, conversation, target.holderId), identity, actor };
});

const deliver = Effect.fnUntraced(function* (
  { key, identity, actor: { account }, target, observeOnly }: Session,
  trigger: Trigger,
  content: MessageFields,
  wait: boolean | undefined,
): Effect.fn.Return<FollowUpResult, SendError | Conflict, Outbox | Sessions> {
  if (observeOnly) return yield* invalid("The session is routed observeOnly, so nothing is sent in it");
  const entries = markedPrivate(content.privateTo, assistantEntries([content.text ?? ""], account.now()));
  const said = (yield* Sessions).append(key, entries, account.settings.transcriptTurns, account.now());
  // A chat can be renamed between two uses of one idempotency key.
  const to = { ...target, label: undefined };
  const intent = yield* (yield* Outbox).accept(
    { ...content, account: account.id, to, relation: relationAfter(trigger, key) },
    { identity, wait, inSameCommit: entries.length > 0 ? [said] : [] },
  );
  return { intent: viewOf(intent) };
});

const ifEnded = (record: InboxRecord | undefined): InboxRecord | undefined =>
  record && !isWork(record) ? record : undefined;

const ended = (id: string): Effect.Effect<InboxRecord, StoreError, Inbox | Events> =>
  Effect.flatMap(Effect.all([Events, Inbox]), ([events, inbox]) =>
    events.waitFor(
      id,
      (event) => (event.type === "inbox" ? ifEnded(event.record) : undefined),
      Effect.map(inbox.get(id), ifEnded),
    ),
  );

const ask = Effect.fnUntraced(function* (
  session: Session,
  trigger: Trigger,
  text: string,
  { idempotencyKey, ...content }: MessageFields,
  wait: boolean | undefined,
): Effect.fn.Return<FollowUpResult, SendError | Conflict, Inbox | Events> {
  const { actor, target, agent } = session;
  if (!actor.account.runtimeConfig().agents.has(agent)) return yield* noSuchAgent(agent);
  const [other] = Object.entries(content).find(([, value]) => value !== undefined) ?? [];
  if (other) return yield* invalid(`"${other}" is for a message, and cannot go with "prompt"`);
  if (text.trim() === "") return yield* invalid('"prompt" is empty');
  const problem = requestProblem({ account: actor.account.id, to: target, text, idempotencyKey });
  if (problem) return yield* new InvalidMessage({ ...problem, message: problem.message.replace("text", "prompt") });

  const key = idempotencyKey && `waybill:followup:${yield* inCallerNamespace(idempotencyKey)}`;
  const stored = yield* storePrompt(actor, { ...session, text, trigger, key }, []);
  // An event that an operator has cleared no longer has its text.
  const sameText = (stored.message?.text ?? text) === text;
  if (!sameText || stored.conversation !== conversationKey(target) || stored.trigger?.reason !== trigger.reason) {
    return yield* new KeyReused({ message: `This idempotency key was used for another prompt, by ${stored.id}` });
  }
  const { id, status, reason, intentIds = [] } = wait ? yield* ended(stored.id) : stored;
  return { event: { id, status, reason, intentIds } };
});

/** Sends a message in a session's conversation, or has its agent take a turn on a prompt. Either joins its transcript. */
export const followUp = (request: FollowUpRequest): Effect.Effect<FollowUpResult, SendError, Services> =>
  Effect.gen(function* () {
    const {
      sessionKey,
      reason = "hook",
      prompt,
      agent,
      wait,
      ...content
    } = yield* decodeRequest(FollowUpRequest, request);
    const session = yield* findSession(sessionKey);
    if (prompt !== undefined) {
      const allowed = (yield* Caller).agents;
      if (agent !== undefined && allowed && ![...allowed, session.agent].includes(agent))
        return yield* noSuchAgent(agent);
      return yield* ask({ ...session, agent: agent ?? session.agent }, { reason }, prompt, content, wait);
    }
    if (agent !== undefined) return yield* invalid('"agent" is for a prompt, and cannot go with a message');
    return yield* deliver(session, { reason }, content, wait);
  }).pipe(Effect.catchTag("Conflict", Effect.die));
