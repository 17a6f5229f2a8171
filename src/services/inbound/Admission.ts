// Decides what becomes of an inbound event, by running the first half of the turn kernel, and makes its inbox record.

import * as Effect from "effect/Effect";
import { authorize, everyoneIsAllowed, matchRoute } from "../../domain/access/Access.js";
import { visibleMessage } from "../../domain/access/Visibility.js";
import { defaultEventClass } from "../../domain/inbox/EventClass.js";
import { isOnlyForwarded } from "../../domain/inbox/Forwards.js";
import {
  commandTextOf,
  InboundEvent,
  type InboundMessage,
  type MessageEvent,
  type ReceiveAckPolicy,
} from "../../domain/inbox/Inbound.js";
import { received } from "../../domain/inbox/InboxMachine.js";
import { type InboxRecord, parseCommand } from "../../domain/inbox/InboxRecord.js";
import type { InteractionResponse } from "../../domain/inbox/Interaction.js";
import { quickIs } from "../../domain/JsonGuard.js";
import { conversationKey } from "../../domain/message/Message.js";
import { shouldDropOpenClawEcho } from "../../domain/message/Origin.js";
import type { ChannelEventClass, ChannelTurnAdmission } from "../../domain/turn/TurnFacts.js";
import type { Account } from "../account/Account.js";
import { OriginCodec } from "../account/OriginCodec.js";
import type { SendQueue } from "../outbound/SendQueue.js";
import { Placement } from "../ports/Placement.js";
import type { Change } from "../ports/store/Change.js";
import { Inbox } from "../ports/store/Inbox.js";
import type { ReceiptStore } from "../ports/store/ReceiptStore.js";
import type { StoreError } from "../ports/store/StoreError.js";
import { Values } from "../ports/store/Values.js";
import { flatMapEager } from "../runtime/Eager.js";
import { admit, isAdmitted, makeAccountStages, type Resolution } from "../turn/Kernel.js";
import type { PeopleNeeds } from "../turn/people/Directory.js";
import { dmPolicyOf, readAccessFacts } from "../turn/SenderAccess.js";
import { adapterAckPolicy, adapterEventClass, runPreflight } from "./AdapterHooks.js";
import { makeIsAddressed } from "./Addressing.js";
import { makeEarlyAmendments } from "./EarlyAmendments.js";
import { makeIsOwnEcho } from "./EchoDetection.js";
import { judgeAmended, judgeDeletion, judgeEdit } from "./EditsAndDeletions.js";
import type { Interpretation } from "./interactions/Context.js";
import { makeInterpret } from "./interactions/Interactions.js";
import { noticeLateMessage } from "./LateMessages.js";
import { makePairingPrompt } from "./Pairings.js";
import { makeJudgeForPeople } from "./PeopleInbound.js";
import type { Verdict } from "./Verdict.js";

/** A well-formed event, and when it may be acknowledged. */
export interface ClassifiedEvent {
  readonly event: InboundEvent;
  /** Set for an event that has a message. */
  readonly eventClass?: ChannelEventClass;
  readonly ack: ReceiveAckPolicy;
  /** Set by `admit`, for a press that gets something shown at once. */
  response?: InteractionResponse;
}

export interface Admission {
  /** Needs no store, so it can run before an early acknowledgement. An event that cannot be read becomes `ignored`. */
  readonly classify: (event: InboundEvent) => Effect.Effect<ClassifiedEvent>;
  /** Changes that must commit with the record are added to `inSameCommit`. `batch` has the records ahead of it there. */
  readonly admit: (
    event: ClassifiedEvent,
    inSameCommit: Array<Change>,
    batch: ReadonlyArray<InboxRecord>,
  ) => Effect.Effect<InboxRecord, StoreError>;
}

interface Resolved extends Resolution {
  readonly agent: string;
  readonly command?: InboxRecord["command"];
}

const isEvent = quickIs(InboundEvent);
const drop = (reason: string): ChannelTurnAdmission => ({ kind: "drop", reason });
/** The store skips a record whose key it knows, so this verdict is never stored. */
const REDELIVERED: Verdict = { outcome: "dropped", fields: { reason: "redelivered" } };

/** Only what a person has just typed or pressed can be a command or an answer: an edit or a forward cannot. */
const isOwnWords = ({ kind, message }: MessageEvent): boolean =>
  kind !== "lifecycle" && kind !== "reaction" && kind !== "edit" && !isOnlyForwarded(message);

export const makeAdmission = Effect.fnUntraced(function* (
  account: Account,
  sendQueue: SendQueue,
): Effect.fn.Return<Admission, never, PeopleNeeds | OriginCodec | ReceiptStore | Placement> {
  const { settings, now } = account;
  const { receive } = account.adapter;
  const [inbox, values, origins] = [yield* Inbox, yield* Values, yield* OriginCodec];
  const stagesFor = yield* makeAccountStages(account);
  const isOwnEcho = yield* makeIsOwnEcho(account);
  const isAddressed = yield* makeIsAddressed(account);
  const interpret = yield* makeInterpret(account, sendQueue);
  const judgeForPeople = yield* makeJudgeForPeople(account, sendQueue);
  const promptToPair = makePairingPrompt(account, sendQueue, values);
  const early = makeEarlyAmendments(account, values, (yield* Placement).peers !== undefined);
  const channelAck = typeof receive?.ackPolicy === "string" ? receive.ackPolicy : undefined;
  const defaultAck = settings.ack ?? channelAck ?? "after_receive_record";

  const warnSkipped = (reason: string): Effect.Effect<void> => Effect.logWarning(`An event was skipped: ${reason}`);

  const classifyOrThrow = (event: InboundEvent): ClassifiedEvent => {
    if (!("message" in event)) return { event, ack: defaultAck };
    const eventClass = (receive?.classify && adapterEventClass(receive, event)) ?? defaultEventClass(event);
    const chooses = settings.ack === undefined && typeof receive?.ackPolicy === "function";
    return {
      event,
      eventClass,
      ack: (chooses ? adapterAckPolicy(receive, event, eventClass) : undefined) ?? defaultAck,
    };
  };

  const classify: Admission["classify"] = (event) => {
    const skip = (reason: string): Effect.Effect<ClassifiedEvent> => {
      const key = String(event?.key ?? account.nextId("unkeyed"));
      return Effect.as(warnSkipped(reason), { event: { kind: "ignored", key, reason }, ack: defaultAck });
    };
    if (!isEvent(event)) return skip("the channel gave a malformed event");
    try {
      return Effect.succeed(classifyOrThrow(event));
    } catch (defect) {
      return Effect.flatMap(Effect.flip(account.call(() => Effect.die(defect))), ({ message }) => skip(message));
    }
  };

  /** Events with side effects are checked first. For all others the insert itself finds the duplicate. */
  const isRedelivery = ({ key }: InboundEvent): Effect.Effect<boolean, StoreError> =>
    Effect.map(inbox.findByKey(account.id, account.identity.binding(), key), Boolean);

  /** Echoes, replayed history and stale events start nothing, whoever sent them. */
  const dropEarly = Effect.fnUntraced(function* (
    message: InboundMessage,
    inSameCommit: Array<Change>,
  ): Effect.fn.Return<ChannelTurnAdmission | undefined, StoreError> {
    const echo = message.possibleEcho === true && (yield* isOwnEcho(message, inSameCommit));
    if (echo || message.sender.isSelf) return drop("self_echo");
    if (message.history) return drop("history");
    const tooOldAt = (message.timestamp ?? Number.POSITIVE_INFINITY) + settings.maxEventAge;
    // A clock that has just stepped forward may be wrong, and a dropped message is never answered.
    if (now() > tooOldAt && account.clockWatch.earliest() > tooOldAt) return drop("too_old");
    const isBotAuthor = message.sender.isBot === true;
    const isRoomish = message.target.kind !== "direct";
    const origin = isBotAuthor && isRoomish ? yield* origins.decode(account, message) : undefined;
    return shouldDropOpenClawEcho({ origin, isBotAuthor, isRoomish }) ? drop("gateway_failure_echo") : undefined;
  });

  const resolve = Effect.fnUntraced(function* (
    event: MessageEvent,
    inSameCommit: Array<Change>,
  ): Effect.fn.Return<Resolved, StoreError> {
    const { message } = event;
    const { sender, target } = message;
    const command = isOwnWords(event) ? parseCommand(commandTextOf(message))?.name : undefined;
    const addressed = yield* isAddressed(event, inSameCommit);
    const rules = account.runtimeConfig().routes.filter((rule) => (rule.account ?? account.id) === account.id);
    const rule = matchRoute(rules, sender, target);
    return {
      sender,
      access: yield* readAccessFacts(account, values, message, { command, addressed }),
      command,
      agent: rule?.agent ?? settings.agent,
      admission: rule?.observeOnly ? { kind: "observeOnly" } : undefined,
    };
  });

  /** Whether a message that was dropped for its age would otherwise have been answered. */
  const wantedAnswer = Effect.fnUntraced(function* (event: MessageEvent): Effect.fn.Return<boolean, StoreError> {
    if (!isOwnWords(event) || event.message.sender.isBot || (yield* isRedelivery(event))) return false;
    const { sender, access, admission } = yield* resolve(event, []);
    return admission === undefined && authorize(sender, access ?? {}) === undefined;
  });

  const judgeMessage = Effect.fnUntraced(function* (
    arrived: MessageEvent,
    eventClass: ChannelEventClass,
    inSameCommit: Array<Change>,
  ): Effect.fn.Return<Verdict, StoreError> {
    if (receive?.preflight && (yield* isRedelivery(arrived))) return REDELIVERED;
    // The adapter's preflight may replace the message, for instance with its decrypted form.
    let event = arrived;
    let interpreted: Interpretation | undefined;
    const preflight = Effect.flatMap(dropEarly(arrived.message, inSameCommit), (dropped) =>
      dropped || !receive?.preflight
        ? Effect.succeed(dropped)
        : Effect.map(runPreflight(account, arrived, eventClass), ({ admission, message }) => {
            if (message) event = { ...arrived, message };
            return admission;
          }),
    );
    const stages = stagesFor(arrived.message.id);
    const { admission, resolved } = yield* admit(
      stages,
      {
        ingest: ({ id, timestamp, text, textForAgent, textForCommands }: InboundMessage) => ({
          id,
          timestamp,
          rawText: text,
          textForAgent,
          textForCommands,
        }),
        classify: () => eventClass,
        preflight: () => preflight,
        resolveTurn: () =>
          flatMapEager(
            event.kind === "edit" ? Effect.succeed(undefined) : interpret(event, inSameCommit),
            (interpretation) => {
              interpreted = interpretation;
              event = interpretation?.event ?? event;
              return resolve(event, inSameCommit);
            },
          ),
      },
      arrived.message,
    );
    // An agent that only observes says nothing, so neither does /help.
    if (interpreted && isAdmitted(admission) && !(admission.kind === "observeOnly" && event.kind === "command")) {
      if (yield* isRedelivery(arrived)) return REDELIVERED;
      const outcome = yield* interpreted.apply;
      if (outcome.type !== "turn") {
        yield* stages.run("finalize", Effect.void, () => admission);
        const { id: messageId, target } = event.message;
        const fields = { conversation: conversationKey(target), messageId, reason: outcome.reason };
        return { outcome: outcome.type, fields, response: outcome.response };
      }
      event = { ...event, message: outcome.message };
    }
    const { message } = event;
    const { reason } = admission;
    const about = { conversation: conversationKey(message.target), messageId: message.id, reason };
    const visible = (): InboundMessage =>
      visibleMessage(settings, message, everyoneIsAllowed(settings, dmPolicyOf(account), message.target));
    const judging = resolved && isOwnWords(event) ? judgeForPeople(event, isAdmitted(admission)) : undefined;
    const forPeople = judging && (yield* judging);
    if (forPeople) {
      const { outcome, fields } = forPeople;
      return { outcome, fields: { ...about, ...fields, message: outcome === "admitted" ? visible() : undefined } };
    }
    if (resolved && isAdmitted(admission)) {
      const observeOnly = admission.kind === "observeOnly" || undefined;
      const { agent, command } = resolved;
      return { outcome: "admitted", fields: { message: visible(), agent, observeOnly, command, ...about } };
    }
    if (reason === "pairing_required") yield* promptToPair(message, inSameCommit);
    if (reason === "too_old" && (yield* wantedAnswer(event)))
      yield* noticeLateMessage(sendQueue, values, message, inSameCommit);
    if (reason === "sender_not_allowed") {
      const line = `Sender ${message.sender.id} is not allowed in ${message.target.id}: see allowFrom and allowGroups`;
      yield* (message.target.kind === "direct" || message.mentioned ? Effect.logInfo : Effect.logDebug)(line);
    }
    yield* stages.run("finalize", Effect.void, () => admission);
    if (resolved && admission.kind === "drop" && admission.recordHistory) {
      return { outcome: "context", fields: { message: visible(), ...about } };
    }
    return { outcome: admission.kind === "handled" ? "done" : "dropped", fields: about };
  });

  const judge = (
    { event, eventClass }: ClassifiedEvent,
    inSameCommit: Array<Change>,
    batch: ReadonlyArray<InboxRecord>,
  ): Effect.Effect<Verdict, StoreError> => {
    if (event.kind === "ignored") return Effect.succeed({ outcome: "dropped", fields: { reason: event.reason } });
    if (event.kind === "delete") return judgeDeletion({ account, inbox, batch, early, inSameCommit }, event);
    if (event.kind === "edit") {
      return judgeEdit({ account, inbox, batch, early, inSameCommit }, event, (edit, changes) =>
        judgeMessage(edit, eventClass ?? defaultEventClass(edit), changes),
      );
    }
    if (event.kind === "message" && early.mayHaveAny(event.message)) {
      return judgeAmended(early, event, (amended) =>
        judgeMessage(amended, eventClass ?? defaultEventClass(amended), inSameCommit),
      );
    }
    if (event.kind !== "evidence") return judgeMessage(event, eventClass ?? defaultEventClass(event), inSameCommit);
    // A report that comes again must not be applied again: an operator may have retried its send since.
    return Effect.flatMap(isRedelivery(event), (known) =>
      known
        ? Effect.succeed(REDELIVERED)
        : Effect.map(sendQueue.applyEvidence(event), (reason): Verdict => ({ outcome: "done", fields: { reason } })),
    );
  };

  /** An event that cannot be judged is recorded and skipped, so that it holds up nothing behind it. */
  const skipOnDefect = (defect: unknown): Effect.Effect<Verdict> => {
    const reason = `it could not be judged: ${defect}`;
    return Effect.as(warnSkipped(reason), { outcome: "dropped", fields: { reason } });
  };

  return {
    classify,
    admit: (classified, inSameCommit, batch) =>
      Effect.zipWith(
        Effect.catchAllDefect(judge(classified, inSameCommit, batch), skipOnDefect),
        account.tracing.current,
        ({ outcome, fields, response }, trace) => {
          classified.response = response;
          const [id, identity, { key }] = [account.nextId("in"), account.identity.binding(), classified.event];
          return received(
            { id, accountId: account.id, identity, conversation: "", key, trace, ...fields },
            outcome,
            now(),
          );
        },
      ),
  };
});
