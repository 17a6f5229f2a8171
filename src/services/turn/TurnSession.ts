import * as Effect from "effect/Effect";
import type { InboundMessage } from "../../domain/inbox/Inbound.js";
import { type InboxRecord, reviseRecord } from "../../domain/inbox/InboxRecord.js";
import type { InvalidMessage, ReplyPayload } from "../../domain/intent/SendRequest.js";
import type { GatewayFailureCode } from "../../domain/message/Origin.js";
import { relationAfter } from "../../domain/turn/Trigger.js";
import type { Change, Changes } from "../ports/store/Change.js";
import { sessionKeyOf } from "../ports/store/Sessions.js";
import type { Conflict } from "../ports/store/StoreError.js";
import type { ValuesService } from "../ports/store/Values.js";
import { untilStored } from "../runtime/Retry.js";
import { failureNotice } from "./LoopGuards.js";
import { replyTo } from "./Reply.js";
import { makeTurnWriter, type TurnWriter, type TurnWriterServices } from "./TurnWriter.js";

export type Work = InboxRecord & { readonly message: InboundMessage };

interface Conclusion {
  readonly status: InboxRecord["status"];
  readonly reason: string;
  readonly payload?: ReplyPayload;
  readonly inSameCommit?: Changes;
}

/** One run of a turn, and the ways in which it can be closed. */
export interface TurnSession {
  readonly writer: TurnWriter;
  /** The message that the answer replies to. */
  readonly last: InboundMessage;
  readonly sessionKey: string;
  readonly conclude: (conclusion: Conclusion) => Effect.Effect<void, Conflict | InvalidMessage>;
  /** Closes the turn even if the gateway's own words cannot be sent. */
  readonly concludeAnyway: (conclusion: Conclusion) => Effect.Effect<void, Conflict>;
  /** People get a neutral notice; the record and the log get the reason. */
  readonly fail: (
    status: "failed" | "dead",
    reason: string,
    code?: GatewayFailureCode,
    inSameCommit?: Changes,
  ) => Effect.Effect<void, Conflict>;
}

export const openTurnSession = (
  services: TurnWriterServices,
  values: ValuesService,
  head: Work,
  merged: ReadonlyArray<Work>,
): TurnSession => {
  const { account } = services;
  const last = merged.at(-1)?.message ?? head.message;
  // An event that came before the first login is in the session of whoever then logged in.
  const identity = account.identity.current() ?? head.identity;
  const sessionKey = sessionKeyOf(account.id, identity, head.conversation, last.target.holderId);
  const address = head.trigger
    ? { account: account.id, to: last.target, relation: relationAfter(head.trigger, sessionKey) }
    : replyTo(account, last);
  const writer = makeTurnWriter(services, head, address);

  const conclude: TurnSession["conclude"] = ({ status, reason, payload, inSameCommit = [] }) => {
    const patch = { status: "done", reason: `merged into ${head.id}` } as const;
    const others = merged.map((before) => ({ before, after: reviseRecord(before, patch, account.now(), "done") }));
    // Events that a failed turn had taken in keep their own turns, so that retrying it loses none of them.
    const ended = status === "done" ? others : [];
    const changes = [...inSameCommit, ...ended.map((update): Change => ({ _tag: "UpdateEvent", ...update }))];
    const said = head.observeOnly ? undefined : payload;
    return writer
      .write({ patch: { status, reason }, step: status, payload: said, replacesDrafts: true, inSameCommit: changes })
      .pipe(
        Effect.map(() => {
          for (const { after } of ended) services.events.publish({ type: "inbox", record: after });
        }),
      );
  };

  const concludeAnyway: TurnSession["concludeAnyway"] = (conclusion) =>
    conclude(conclusion).pipe(
      Effect.catchTag("InvalidMessage", () =>
        untilStored(writer.amend({ status: conclusion.status, reason: conclusion.reason }, conclusion.status)),
      ),
    );

  const fail: TurnSession["fail"] = Effect.fnUntraced(function* (status, reason, code, inSameCommit = []) {
    yield* Effect.annotateLogs(Effect.logError(`A turn failed: ${reason}`), { turn: head.id, status });
    const notice = yield* untilStored(failureNotice(account, values, sessionKey, last, code));
    yield* concludeAnyway({
      status,
      reason,
      payload: notice.payload,
      inSameCommit: [...notice.changes, ...inSameCommit],
    });
  });

  return { writer, last, sessionKey, conclude, concludeAnyway, fail };
};
