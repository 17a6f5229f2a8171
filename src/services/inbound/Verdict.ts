import type { AdmissionOutcome, NewRecord } from "../../domain/inbox/InboxMachine.js";
import type { InteractionResponse } from "../../domain/inbox/Interaction.js";

/** What admission decided about one event, and the fields of its inbox record. */
export interface Verdict {
  readonly outcome: AdmissionOutcome;
  readonly fields: Partial<NewRecord>;
  readonly response?: InteractionResponse;
}
