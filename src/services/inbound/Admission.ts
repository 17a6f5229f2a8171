// The gateway's own entry into the turn kernel: it supplies the facts, and turns the verdict into an inbox record.
import * as Effect from "effect/Effect";
import { dmDecision, isAllowedGroup, isListed, matchRoute, mayCommand } from "../../domain/access/Access.js";
import {
  type InboundEvent,
  type InboundMessage,
  type MessageEvent,
  ONLY_FORWARDED,
} from "../../domain/inbox/Inbound.js";
import { type InboxRecord, parseCommand } from "../../domain/inbox/InboxRecord.js";
import { conversationKey, type MessageQuote } from "../../domain/message/Message.js";
import { shouldDropOpenClawEcho } from "../../domain/message/Origin.js";
import { type AccessFacts, type ChannelTurnAdmission, visibleContext } from "../../domain/turn/TurnFacts.js";
import type { Account } from "../account/Account.js";
import { OriginCodec } from "../account/OriginCodec.js";
import type { SendQueue } from "../outbound/SendQueue.js";
import type { Change } from "../ports/store/Change.js";
import { ReceiptStore } from "../ports/store/ReceiptStore.js";
import type { StoreError } from "../ports/store/StoreError.js";
import { Values } from "../ports/store/Values.js";
import { admit, type Gates, type Resolution } from "../turn/Kernel.js";
import { makeAccountStages } from "../turn/Stages.js";
import { matchEcho } from "./EchoDetection.js";
import { isPaired, makePairingPrompt } from "./Pairings.js";

/** Judges one event. Changes that must commit with its record are added to `inSameCommit`. */
export type Admit = (event: InboundEvent, inSameCommit: Array<Change>) => Effect.Effect<InboxRecord, StoreError>;

interface Resolved extends Resolution {
  readonly agent: string;
  readonly command?: InboxRecord["command"];
  /** Everyone who may speak here is allowed, whoever they are. */
  readonly everyoneAllowed: boolean;
}

const WITHHELD = "[A forwarded message was withheld, because its author is not allowed here.]";
const drop = (reason: string): ChannelTurnAdmission => ({ kind: "drop", reason });

export const makeAdmit = Effect.fnUntraced(function* (
  account: Account,
  sendQueue: SendQueue,
): Effect.fn.Return<Admit, never, Values | OriginCodec | ReceiptStore> {
  const { settings, now } = account;
  const values = yield* Values;
  const origins = yield* OriginCodec;
  const receipts = yield* ReceiptStore;
  const stagesFor = yield* makeAccountStages(account);
  const promptToPair = makePairingPrompt(account, sendQueue, values);
  const dmPolicy = (): NonNullable<typeof settings.dm> =>
    settings.dm ?? (account.connection.capabilities().personal ? "allowlist" : "pairing");

  const isOwnEcho = Effect.fnUntraced(function* (
    message: InboundMessage,
    inSameCommit: Array<Change>,
  ): Effect.fn.Return<boolean, StoreError> {
    const reflection = yield* matchEcho(account, values, message, inSameCommit);
    if (reflection) inSameCommit.push(reflection);
    const query = { platformMessageId: message.id, accountId: account.id };
    return reflection !== undefined || (yield* receipts.find(query)).length > 0;
  });

  const preflight = Effect.fnUntraced(function* (
    message: InboundMessage,
    inSameCommit: Array<Change>,
  ): Effect.fn.Return<ChannelTurnAdmission | undefined, StoreError> {
    const echo = message.possibleEcho === true && (yield* isOwnEcho(message, inSameCommit));
    if (echo || message.sender.isSelf) return drop("self_echo");
    if (message.history) return drop("history");
    if (now() - (message.timestamp ?? now()) > settings.maxEventAge) return drop("too_old");
    const isBotAuthor = message.sender.isBot === true;
    const isRoomish = message.target.kind !== "direct";
    const origin = isBotAuthor && isRoomish ? yield* origins.decode(account, message) : undefined;
    return shouldDropOpenClawEcho({ origin, isBotAuthor, isRoomish }) ? drop("gateway_failure_echo") : undefined;
  });

  const resolve = Effect.fnUntraced(function* ({
    kind,
    message,
  }: MessageEvent): Effect.fn.Return<Resolved, StoreError> {
    const { sender: from, target } = message;
    const direct = target.kind === "direct";
    const listed = isListed(settings.allowFrom, from);
    const trusted = listed || (direct && dmPolicy() === "pairing" && (yield* isPaired(account, values, from.id)));
    const command = parseCommand(message.textForAgent ?? message.text)?.name;
    const routeAllowed = !direct && isAllowedGroup(settings, target);
    const access: AccessFacts = {
      allowBots: settings.allowBots,
      dm: direct ? { decision: dmDecision(dmPolicy(), trusted) } : undefined,
      group: direct
        ? undefined
        : {
            policy: settings.groups,
            routeAllowed,
            senderAllowed: listed,
            requireMention: settings.requireMention,
            // Only one item of an album carries the mention, so the others are kept for its turn.
            recordHistory: settings.recordHistory || message.albumId !== undefined,
          },
      commands: command && { authorized: mayCommand(settings, command, message, trusted) },
      mentions: { canDetectMention: true, wasMentioned: message.mentioned === true || kind === "interaction" },
    };
    const rules = account.runtimeConfig().routes.filter((rule) => (rule.account ?? account.id) === account.id);
    const rule = matchRoute(rules, from, target);
    return {
      sender: from,
      access,
      command,
      agent: rule?.agent ?? settings.agent,
      admission: rule?.observeOnly ? { kind: "observeOnly" } : undefined,
      everyoneAllowed: direct ? dmPolicy() === "open" : settings.groups === "open" || routeAllowed,
    };
  });

  /** The message as it may be stored and shown to an agent. */
  const visible = (message: InboundMessage, { everyoneAllowed }: Resolved): InboundMessage => {
    if (!message.quote && !message.forwarded) return message;
    const flagged = (quote: MessageQuote | undefined): (MessageQuote & { senderAllowed: boolean }) | undefined => {
      const author = quote?.sender;
      const known =
        author && (author.isSelf || author.id === message.sender.id || isListed(settings.allowFrom, author));
      return quote && { ...quote, senderAllowed: everyoneAllowed || known === true };
    };
    const shown = visibleContext(
      { quote: flagged(message.quote), forwarded: flagged(message.forwarded) },
      settings.contextVisibility,
    );
    if (!message.forwarded || shown.forwarded) return { ...message, ...shown };
    // Where the forwarded words are the whole message, they and their files are withheld from it too.
    const own = !["", ONLY_FORWARDED, message.forwarded.text].includes(message.text);
    return own
      ? { ...message, ...shown }
      : { ...message, ...shown, text: WITHHELD, textForAgent: undefined, attachments: undefined };
  };

  const gatesFor = (event: MessageEvent, inSameCommit: Array<Change>): Gates<InboundMessage, Resolved, StoreError> => ({
    ingest: (message) => ({
      id: message.id,
      timestamp: message.timestamp,
      rawText: message.text,
      textForAgent: message.textForAgent,
    }),
    classify: () => {
      const { text, attachments, forwarded } = event.message;
      const empty = text.trim() === "" && !attachments?.length && !forwarded;
      return { kind: empty ? "unknown" : event.kind, canStartAgentTurn: !empty && event.kind !== "reaction" };
    },
    preflight: () => preflight(event.message, inSameCommit),
    resolveTurn: () => resolve(event),
  });

  const judge = Effect.fnUntraced(function* (
    event: MessageEvent,
    inSameCommit: Array<Change>,
  ): Effect.fn.Return<Partial<InboxRecord>, StoreError> {
    const { message } = event;
    const stages = stagesFor(message.id);
    const { admission, resolved } = yield* admit(stages, gatesFor(event, inSameCommit), message);
    const about = {
      conversation: conversationKey(message.target),
      messageId: message.id,
      reason: admission.reason,
    };
    if (resolved && (admission.kind === "dispatch" || admission.kind === "observeOnly")) {
      const observeOnly = admission.kind === "observeOnly" || undefined;
      const { agent, command } = resolved;
      return { status: "pending", message: visible(message, resolved), agent, observeOnly, command, ...about };
    }
    if (admission.reason === "pairing_required") yield* promptToPair(message);
    if (admission.reason === "sender_not_allowed") {
      const line = `Sender ${message.sender.id} is not allowed in ${message.target.id}: see allowFrom and allowGroups`;
      yield* (message.target.kind === "direct" || message.mentioned ? Effect.logInfo : Effect.logDebug)(line);
    }
    yield* stages.run("finalize", Effect.void, () => admission);
    if (resolved && admission.kind === "drop" && admission.recordHistory) {
      return { ...about, status: "context", message: visible(message, resolved) };
    }
    return { ...about, status: admission.kind === "handled" ? "done" : "dropped" };
  });

  const verdictOn = (
    event: InboundEvent,
    inSameCommit: Array<Change>,
  ): Effect.Effect<Partial<InboxRecord>, StoreError> => {
    if (event.kind === "ignored") return Effect.succeed({ status: "dropped", reason: event.reason });
    if (event.kind === "evidence")
      return Effect.map(sendQueue.applyEvidence(event), (reason) => ({ status: "done", reason }));
    return judge(event, inSameCommit);
  };

  return (event, inSameCommit) =>
    Effect.zipWith(verdictOn(event, inSameCommit), account.tracing.current, (verdict, trace): InboxRecord => {
      const at = now();
      const outcome = verdict.reason ?? `for agent ${verdict.agent}`;
      return {
        id: account.nextId("in"),
        accountId: account.id,
        identity: account.identity.binding(),
        conversation: "",
        key: event.key,
        status: "dropped",
        attempts: 0,
        receivedAt: at,
        updatedAt: at,
        version: 0,
        trail: [
          {
            at,
            event: "received",
            detail: `${verdict.status === "pending" ? "admitted" : verdict.status}: ${outcome}`,
          },
        ],
        trace,
        ...verdict,
      };
    });
});
