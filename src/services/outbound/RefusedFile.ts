// Tells the recipient about a file that the platform refused, so that nobody waits for it.
import * as Effect from "effect/Effect";
import type { DurableSendIntent } from "../../domain/intent/Intent.js";
import { numbered } from "../../domain/intent/Plan.js";
import type { RenderedMessageUnit } from "../../domain/message/Batch.js";
import { attachmentAsText } from "../../domain/message/Degrade.js";
import type { DeliveryFailure } from "../../domain/message/Failure.js";
import type { Account } from "../account/Account.js";
import { prepareUnits } from "./Part.js";
import { renderLiteral } from "./Render.js";

/** Words would be refused for the same reason. */
const isAboutChat = ({ missing, blocked }: DeliveryFailure): boolean =>
  blocked === true || missing === "conversation" || missing === "thread";

/**
 * The intent's units, followed by the file's caption and a line that names the file. Undefined if the unit is no file,
 * or if nothing more should be said. They go last, so that no part's index or idempotency key changes.
 */
export const withFileNotice = (
  account: Account,
  { id, message, batch, step }: DurableSendIntent,
  unit: RenderedMessageUnit | undefined,
  failure: DeliveryFailure,
): Effect.Effect<ReadonlyArray<RenderedMessageUnit> | undefined> =>
  Effect.suspend(() => {
    const attachment = unit?.payload.attachment;
    // A step of a fallback chain fails at once, so that the next step can bring the file.
    if (unit === undefined || attachment === undefined || isAboutChat(failure) || step)
      return Effect.succeed(undefined);
    const words = [unit.plainText ?? unit.payload.text, attachmentAsText(attachment, account.settings)];
    const notice = renderLiteral(account, message, words.filter(Boolean).join("\n\n")).map((text) => ({
      ...text,
      required: unit.required,
      about: unit.index,
    }));
    // After an operator's retry, the notice is there already.
    const units = batch.units.some(({ about }) => about === unit.index)
      ? batch.units
      : numbered([...batch.units, ...notice]);
    return prepareUnits(account, id, message, units, batch.units.length);
  }).pipe(Effect.catchAllCause(() => Effect.succeed(undefined)));
