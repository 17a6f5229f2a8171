import { randomBytes } from "node:crypto";
import * as Effect from "effect/Effect";
import { isRoot, nameInHistory } from "../../domain/access/Principal.js";
import type { DurableSendIntent } from "../../domain/intent/Intent.js";
import { type NewIntent, newIntent } from "../../domain/intent/NewIntent.js";
import { anchored, numbered, type Unit } from "../../domain/intent/Plan.js";
import { InvalidMessage, type SendRequest } from "../../domain/intent/SendRequest.js";
import type { RenderedMessageUnit } from "../../domain/message/Batch.js";
import { hasControls } from "../../domain/message/Controls.js";
import {
  type ChannelMessage,
  conversationKey,
  type MessageBody,
  type MessageRelation,
  type MessageTarget,
} from "../../domain/message/Message.js";
import type { Steps } from "../../domain/Steps.js";
import type { Account } from "../account/Account.js";
import { Blobs } from "../ports/store/Blobs.js";
import type { StoreError } from "../ports/store/StoreError.js";
import { Values } from "../ports/store/Values.js";
import { Caller } from "../runtime/Caller.js";
import { mapEager } from "../runtime/Eager.js";
import { inSteps } from "../runtime/InSteps.js";
import { asBlob, describeAttachment } from "./Attachments.js";
import { chatForOrder } from "./ChatAliases.js";
import { prepareUnits } from "./Part.js";
import { routePrivately } from "./PrivateReplies.js";
import { canAttach, renderLiteral, renderUnits } from "./Render.js";
import { makeApplySendingHook } from "./SendingHook.js";
import { requestProblem, sendAtProblem, targetOf } from "./Validate.js";

export interface ComposeOptions {
  /** Turns the rendered units into the batch: to edit earlier messages with them, or remove drafts after them. */
  readonly plan?: (units: ReadonlyArray<Unit>) => ReadonlyArray<Unit>;
  /** For an agent's reply, which cannot be refused: what the channel cannot do becomes text, or is left out. */
  readonly degrade?: boolean;
  /** The platform identity that must send it. The default is the account's current one. */
  readonly identity?: string;
  readonly eventId?: string;
  /** The idempotency key in its stored form, and the hash of the request. */
  readonly storedKey?: string;
  readonly contentHash?: string;
  /** A draft of this message may be in the chat and cannot be removed, so it is flagged `possibleDuplicate`. */
  readonly strayDraft?: boolean;
  /** Tells the sending hook that this is a preview. */
  readonly preview?: boolean;
}

/** Makes a whole intent from a request: validated, passed through the sending hook, rendered, and with its attachments copied. */
export type Compose = (
  request: SendRequest,
  options?: ComposeOptions,
) => Effect.Effect<DurableSendIntent, InvalidMessage | StoreError>;

const PLACEHOLDER = "…";

const relationOf = ({ relation, replyToId }: SendRequest): MessageRelation => {
  if (replyToId === undefined) return relation ?? { kind: "system", reason: "automation" };
  return relation?.kind === "reply" ? { ...relation, replyToId } : { kind: "reply", replyToId };
};

/** Whoever is being answered has a known name, so an agent needs to give only their id. */
const mentionsOf = ({ mentions, relation }: SendRequest): MessageBody["mentions"] => {
  if (!mentions?.length) return undefined;
  const people = mentions.map((mention) => (typeof mention === "string" ? { id: mention, name: undefined } : mention));
  const named = people.map(({ id, name }) => ({
    id,
    name: name ?? (relation?.kind === "reply" && relation.senderId === id ? relation.senderName : undefined),
  }));
  return [...new Map(named.map((person) => [person.id, person])).values()];
};

const withControlNonce = (message: ChannelMessage | undefined): ChannelMessage | undefined =>
  message && hasControls(message) ? { ...message, controlNonce: randomBytes(9).toString("base64url") } : message;

export const messageOf = (
  account: Account,
  id: string,
  target: MessageTarget,
  request: SendRequest,
): ChannelMessage => ({
  id,
  channel: account.channel,
  accountId: account.id,
  direction: "outbound",
  target,
  body: {
    text: request.text ?? "",
    format: request.format,
    buttons: request.buttons,
    card: request.card,
    form: request.form,
    template: request.template,
    mentions: mentionsOf(request),
    poll: request.poll,
    reaction: request.reaction,
  },
  attachments: request.attachments?.map((input, index) => describeAttachment(input, `${id}.${index}`)),
  relation: relationOf(request),
  origin: request.origin,
  silent: request.silent,
  privateTo: request.privateTo,
  model: request.model,
  timestamp: account.now(),
});

/** What a caller asked for that this channel cannot do, and that has no text fallback. */
const unsupported = (account: Account, message: ChannelMessage): InvalidMessage | undefined => {
  const { attachments, interactive } = account.connection.capabilities();
  if (message.body.reaction && !interactive?.reactions) {
    return new InvalidMessage({ message: `${account.channel} has no reactions` });
  }
  if (message.body.template && !interactive?.templates && !message.body.text && !message.body.card)
    return new InvalidMessage({
      message: `${account.channel} has no templates: give a "text" or a "card" to send instead`,
    });
  const refused = message.attachments?.find(
    (item) => item.blobId !== undefined && !canAttach(account, item, message.target),
  );
  if (refused === undefined) return undefined;
  const why = account.adapter.send.refusesAttachment?.(refused, message.target);
  if (why) return new InvalidMessage({ message: why });
  const { upload, maxBytes, mimeTypes } = attachments ?? {};
  if (upload && maxBytes !== undefined && (refused.size ?? 0) > maxBytes)
    return new InvalidMessage({ message: `${account.channel} takes files of up to ${maxBytes} bytes`, tooLarge: true });
  const which = upload ? `uploads only of ${mimeTypes?.join(", ")}` : "no uploads";
  return new InvalidMessage({ message: `${account.channel} takes ${which}: give the attachment's url instead` });
};

function* unitsFor(
  account: Account,
  message: ChannelMessage | undefined,
  options: ComposeOptions,
): Steps<ReadonlyArray<Unit>> {
  const rendered = message ? yield* renderUnits(account, message) : [];
  const planned = options.plan?.(rendered) ?? rendered;
  const { live, delivery } = account.connection.capabilities();
  const needsAnchor = account.settings.anchor && live?.edit && !delivery?.keyWindowMs && delivery?.lookup !== "exact";
  const placeholder =
    message && needsAnchor && !message.privateTo && !message.body.card && !message.body.mentions
      ? renderLiteral(account, message, PLACEHOLDER)[0]
      : undefined;
  return placeholder ? anchored(planned, placeholder.payload) : planned;
}

/** The units of the intent with this id. A `suppressed` message has none of its own, but its plan may add some. */
export const renderBatch = (
  account: Account,
  id: string,
  message: ChannelMessage,
  options: Pick<ComposeOptions, "plan">,
  suppressed = false,
): Effect.Effect<ReadonlyArray<RenderedMessageUnit>, InvalidMessage | StoreError> => {
  const cannotRender = (problem: unknown): InvalidMessage =>
    new InvalidMessage({ message: `${account.channel} cannot render this message: ${problem}` });
  const planned = inSteps(unitsFor(account, suppressed ? undefined : message, options), account.now, cannotRender);
  if (!account.adapter.render?.prepare) return mapEager(planned, numbered);
  return Effect.flatMap(planned, (units) =>
    Effect.mapError(prepareUnits(account, id, message, numbered(units)), (error) =>
      error._tag === "StoreError" ? error : cannotRender(error.message),
    ),
  );
};

export const makeCompose = Effect.fnUntraced(function* (
  account: Account,
  followMove: (target: MessageTarget) => MessageTarget,
): Effect.fn.Return<Compose, never, Blobs | Values> {
  const blobs = yield* Blobs;
  const values = yield* Values;
  const applySendingHook = yield* makeApplySendingHook;

  return Effect.fnUntraced(function* (request, options = {}) {
    const problem = requestProblem(request) ?? sendAtProblem(request, account.now());
    if (problem) return yield* problem;
    const target = yield* targetOf(account, account.connection.capabilities(), request);
    const id = account.nextId("out");
    const addressed = messageOf(account, id, followMove(target), request);
    const asked = addressed.privateTo === undefined ? addressed : yield* routePrivately(account, request, addressed);
    const refusal = options.degrade ? undefined : unsupported(account, asked);
    if (refusal) return yield* refusal;

    const screened = withControlNonce(yield* applySendingHook({ message: asked, preview: options.preview === true }));
    const message = screened ?? { ...asked, body: { text: "" }, attachments: undefined };
    const units = yield* renderBatch(account, id, message, options, screened === undefined);
    if (message.privateTo !== undefined && units.some(({ action }) => action?.type === "edit"))
      return yield* new InvalidMessage({ message: "A private reply cannot be edited: send another" });
    if (units.length === 0 && screened && !options.degrade) {
      return yield* new InvalidMessage({ message: 'There is nothing to send: "text" is empty' });
    }
    for (const [index, attachment] of message.attachments?.entries() ?? []) {
      const content = request.attachments?.[index]?.content;
      if (content && attachment.blobId && canAttach(account, attachment, message.target))
        yield* blobs.put(attachment.blobId, asBlob(content));
    }

    const named = asked.redirectedFrom ? asked.target : target;
    // A send that need not be stored must not fail for this read.
    const chat = account.adapter.isAlias?.(named.id)
      ? yield* Effect.orElseSucceed(chatForOrder(account, values, named), () => named)
      : named;

    const now = account.now();
    const sendAt = request.sendAt !== undefined && request.sendAt > now ? request.sendAt : undefined;
    const intent: NewIntent = {
      id,
      idempotencyKey: options.storedKey,
      contentHash: options.contentHash,
      channel: account.channel,
      accountId: account.id,
      identity: options.identity ?? account.identity.binding(),
      conversation: conversationKey(chat),
      eventId: options.eventId,
      message,
      batch: { units, atomicity: request.atomicity ?? "all_or_retry_remaining", idempotencyKey: id },
      priority: request.priority,
      metadata: request.metadata,
      possibleDuplicate: options.strayDraft || undefined,
      sendAt,
      expiresAt: (sendAt ?? now) + (request.expiresInMs ?? account.settings.expiresIn),
      trace: yield* account.tracing.current,
    };
    const caller = yield* Caller;
    const by = isRoot(caller) ? undefined : `by ${nameInHistory(caller)}`;
    return newIntent(intent, now, options.strayDraft ? "a stray draft of it may be in the chat" : by);
  });
});
