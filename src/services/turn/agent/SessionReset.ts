// Starting a session afresh. Agents that keep their own memory follow it through the session's id.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { privateAudienceOf } from "../../../domain/inbox/Reply.js";
import type { Account } from "../../account/Account.js";
import type { Changes } from "../../ports/store/Change.js";
import type { SessionsService } from "../../ports/store/Sessions.js";
import type { Conflict, StoreError } from "../../ports/store/StoreError.js";
import type { ValuesService } from "../../ports/store/Values.js";
import { valueTable } from "../../ports/store/ValueTable.js";
import type { ClaimedTurn } from "../TurnContext.js";

/** By session key, the turn at which the session last started afresh. */
const SessionStarts = valueTable("session start", Schema.String);

export interface SessionServices {
  readonly account: Account;
  readonly sessions: SessionsService;
  readonly values: ValuesService;
}

export const resetSession = ({ account, sessions }: SessionServices, { sessionKey, record }: ClaimedTurn): Changes => [
  sessions.clear(sessionKey),
  SessionStarts.partition(account.id).put(sessionKey, record.id),
];

/** A person's private commands in a group have a session of their own, so that an agent cannot recall them to others. */
export const readSessionId = (
  { account, values }: SessionServices,
  { sessionKey, last }: ClaimedTurn,
): Effect.Effect<string, StoreError> =>
  Effect.map(SessionStarts.partition(account.id).get(values, sessionKey), (start) => {
    const [shared, privateTo] = [
      start === undefined ? sessionKey : `${sessionKey}#${start}`,
      privateAudienceOf(account.settings, last),
    ];
    return privateTo === undefined ? shared : `${shared}#${JSON.stringify(privateTo)}`;
  });

/** An empty transcript counts as idle: retention may have emptied it, and an agent's own memory must then go too. */
export const resetIfIdle = Effect.fnUntraced(function* (
  services: SessionServices,
  claimed: ClaimedTurn,
  idleTimeout: number,
): Effect.fn.Return<void, StoreError | Conflict> {
  const lastAt = (yield* services.sessions.transcript(claimed.sessionKey)).at(-1)?.at;
  if (lastAt !== undefined && claimed.record.receivedAt - lastAt < idleTimeout) return;
  yield* services.values.commit([...resetSession(services, claimed), ...services.account.connection.fence()]);
});
