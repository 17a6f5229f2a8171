// An offer is the record of what a delivered message lets people choose. It is stored with the message's receipt, and
// outlives the intent, so that a button still works once retention has removed its message.
import * as Schema from "effect/Schema";
import type { DurableSendIntent } from "../../domain/intent/Intent.js";
import type { RenderedMessageUnit } from "../../domain/message/Batch.js";
import { choicesOf, controlsOf, RenderedChoice } from "../../domain/message/Controls.js";
import { Form } from "../../domain/message/Form.js";
import type { MessageReceiptPart } from "../../domain/message/Receipt.js";
import type { Changes } from "../ports/store/Change.js";
import { valueTable } from "../ports/store/ValueTable.js";

const DAY_MS = 24 * 60 * 60_000;
const PRESSABLE_FOR_MS = 90 * DAY_MS;
/** For this long, a typed text can be the answer to choices in words or to a form's question. */
export const TYPED_WITHIN_MS = DAY_MS;

/** The `id` of the buttons under a form's question. */
export const FORM_QUESTION = "waybill:form-question";

export const Offer = Schema.Struct({
  intentId: Schema.String,
  /** The `id` of the message's target. */
  chatId: Schema.String,
  messageId: Schema.optional(Schema.String),
  privateTo: Schema.optional(Schema.String),
  choices: Schema.Array(RenderedChoice),
  form: Schema.optional(Form),
  inWords: Schema.optional(Schema.Boolean),
  /** It has more than one thing to decide, so a first typed answer leaves it open. */
  takesSeveral: Schema.optional(Schema.Boolean),
  at: Schema.Number,
});
export type Offer = typeof Offer.Type;

/** These are partitioned by account. This one is keyed by intent id. */
export const Offers = valueTable("offer", Offer);
/** By conversation: the intent of its latest choices in words. */
export const LatestInWords = valueTable("offer in words", Schema.String);
/** By account id: a marker that lets an account with nothing open skip the lookups for typed answers. */
export const TypedAnswersUntil = valueTable("typed answers until", Schema.Number);

/** By chat and message: the intent that last edited it. Ids cannot tell, since they follow the clock. */
export const LastEdits = valueTable("last edit", Schema.String);
export const lastEditKey = (chatId: string, messageId: string): string => JSON.stringify([chatId, messageId]);

/** What to store with a receipt if its part edited a finished message, and so withdrew that message's offer. */
export const editChanges = (
  { id, accountId, batch, message, updatedAt }: DurableSendIntent,
  part: MessageReceiptPart,
): Changes => {
  const action = batch.units[part.index]?.action;
  if (action?.type !== "edit" || (action.role !== "message" && action.role !== "update")) return [];
  const messageId = action.of?.platformMessageId;
  if (messageId === undefined) return [];
  return [
    LastEdits.partition(accountId).put(lastEditKey(message.target.id, messageId), id, updatedAt + PRESSABLE_FOR_MS),
  ];
};

export const offerOf = (intent: DurableSendIntent, messageId?: string, inWords?: boolean): Offer => {
  const { message } = intent;
  const controls = controlsOf(message);
  const decisions = controls.selects.length + Math.min(1, choicesOf({ buttons: controls.buttons }).length);
  return {
    intentId: intent.id,
    chatId: message.target.id,
    messageId,
    privateTo: message.privateTo,
    choices: choicesOf(controls),
    form: message.body.form,
    inWords,
    takesSeveral: decisions > 1 || undefined,
    at: intent.updatedAt,
  };
};

const carriesControls = ({ payload }: RenderedMessageUnit): boolean =>
  Boolean(payload.buttons ?? payload.selects ?? payload.choicesInWords);

export const hasChoicesInWords = ({ batch, message }: DurableSendIntent): boolean =>
  message.controlNonce !== undefined && batch.units.some(({ payload }) => payload.choicesInWords);

/** What to store with the receipts of `parts`. */
export const offerChanges = (intent: DurableSendIntent, parts: DurableSendIntent["parts"]): Changes => {
  if (intent.message.controlNonce === undefined) return [];
  const unit = intent.batch.units.find(
    (unit) => carriesControls(unit) && parts.some(({ index }) => index === unit.index),
  );
  const part = parts.find(({ index }) => index === unit?.index);
  const offer = unit && offerOf(intent, part?.platformMessageId, unit.payload.choicesInWords);
  if (!offer?.choices.length) return [];
  const { accountId, conversation, updatedAt: now } = intent;
  const stored = Offers.partition(accountId).put(intent.id, offer, now + PRESSABLE_FOR_MS);
  if (!offer.inWords || offer.choices[0]?.id === FORM_QUESTION) return [stored];
  const until = now + TYPED_WITHIN_MS;
  return [
    stored,
    LatestInWords.partition(accountId).put(conversation, intent.id, until),
    TypedAnswersUntil.put(accountId, until, until),
  ];
};
