// An agent's request for approval. It is stored with its prompt and the decision starts a turn of its own, so it
// survives a restart. Turns in a conversation run in order, so the first decision wins.
import { createHash } from "node:crypto";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { commandTextOf } from "../../domain/inbox/Inbound.js";
import { type MessageRecord, parseCommand } from "../../domain/inbox/InboxRecord.js";
import type { ReplyPayload } from "../../domain/intent/SendRequest.js";
import { notice, type Wording } from "../../domain/settings/Notices.js";
import type { Change } from "../ports/store/Change.js";
import type { StoreError } from "../ports/store/StoreError.js";
import type { ValuesService } from "../ports/store/Values.js";
import type { ClockWatch } from "../runtime/ClockWatch.js";
import { timeLimitedTable } from "../runtime/TimeLimitedTable.js";

const OPEN_FOR_MS = 24 * 60 * 60 * 1000;
/** For this long, a decision whose turn failed can be retried. */
const DECIDED_FOR_MS = 14 * OPEN_FOR_MS;
const MAX_LISTED = 1000;

const Stored = Schema.Struct({
  id: Schema.String,
  agent: Schema.String,
  askedAt: Schema.Number,
  /** The event that decided it, until the agent has been told. */
  decidedIn: Schema.optional(Schema.String),
});
const Approvals = timeLimitedTable("approval", Stored);

export const openApproval = (
  wording: Wording,
  turn: { readonly id: string; readonly sessionKey: string },
  asked: Pick<typeof Stored.Type, "id" | "agent">,
  text: string,
  clockWatch: ClockWatch,
): { readonly code: string; readonly prompt: ReplyPayload; readonly change: Change } => {
  const code = createHash("sha256").update(`${turn.id} ${asked.id}`).digest("hex").slice(0, 8);
  const value = { ...asked, askedAt: clockWatch.stamp().at };
  const buttons = [
    { label: notice(wording, "approve"), value: `/approve ${code}` },
    { label: notice(wording, "deny"), value: `/deny ${code}` },
  ];
  return {
    code,
    prompt: { text, buttons },
    change: Approvals.partition(turn.sessionKey).put(clockWatch, code, value, OPEN_FOR_MS),
  };
};

export interface OpenApproval {
  readonly id: string;
  /** The agent that asked, which is the one to be told. */
  readonly agent: string;
  readonly close: Change;
}

/**
 * The approval that a decision is about, or the words that tell its sender why there is none. It is marked as decided
 * before its agent is told, so a turn that fails does not leave it open to a second, different decision.
 */
export const takeApproval = Effect.fnUntraced(function* (
  wording: Wording,
  values: ValuesService,
  sessionKey: string,
  decision: MessageRecord,
  clockWatch: ClockWatch,
): Effect.fn.Return<OpenApproval | string, StoreError> {
  const code = parseCommand(commandTextOf(decision.message))?.argument;
  const approvals = Approvals.partition(sessionKey);
  const all = yield* approvals.list(values, MAX_LISTED);
  const taken = all.filter(({ value }) => value.decidedIn === decision.id);
  // A decision with no code cannot have meant a question that was put after it.
  const cameFirst = (askedAt: number): boolean =>
    askedAt + clockWatch.stepSince(askedAt) < decision.receivedAt + clockWatch.stepSince(decision.receivedAt);
  const meant = all.filter(
    ({ key, value }) => value.decidedIn === undefined && (code ? key === code : cameFirst(value.askedAt)),
  );
  const [match, another] = taken.length > 0 ? taken : meant;
  if (match === undefined) return notice(wording, "notOpen");
  if (another) return notice(wording, "severalOpen", { codes: meant.map(({ key }) => key).join(", ") });
  yield* approvals.set(values, match.key, { ...match.value, decidedIn: decision.id }, DECIDED_FOR_MS);
  return { ...match.value, close: approvals.remove(match.key) };
});
