// What an operator can do to one intent or one inbound event. None of it needs the account to be running.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import { type InboxEvent, transition } from "../../domain/inbox/InboxMachine.js";
import type { InboxRecord } from "../../domain/inbox/InboxRecord.js";
import type { DurableSendIntent } from "../../domain/intent/Intent.js";
import { IllegalTransition, type IntentEvent } from "../../domain/intent/IntentMachine.js";
import { AccountSettings } from "../../domain/settings/Settings.js";
import { Accounts } from "../account/Accounts.js";
import { lastLogin } from "../account/Identity.js";
import { hasHooks } from "../outbound/FailureHandling.js";
import { makeIntentWriter } from "../outbound/IntentWriter.js";
import { Inbox } from "../ports/store/Inbox.js";
import { IntentStore } from "../ports/store/IntentStore.js";
import type { Storage } from "../ports/store/Storage.js";
import type { Conflict, StoreError } from "../ports/store/StoreError.js";
import type { Values } from "../ports/store/Values.js";
import { Events } from "../runtime/Events.js";

type Intent = DurableSendIntent;
type Services = Accounts | Storage | Events;
type Repaired<A> = Effect.Effect<A, IllegalTransition | StoreError, Services>;

export type Remedy =
  { readonly type: "retry" | "resend" | "cancel" } | { readonly type: "sent"; readonly platformMessageId?: string };

const BY = "an operator";
const DEFAULT_LIFE_MS = AccountSettings.make().expiresIn;
const RACES = 5;

const refuse = (message: string): IllegalTransition => new IllegalTransition({ message });

/** A lane may change the record between the read and the write. It is then read and judged again. */
const againstLanes = <A extends { readonly id: string }>(
  found: A,
  read: (id: string) => Effect.Effect<A | undefined, StoreError>,
  change: (record: A) => Effect.Effect<A, IllegalTransition | StoreError | Conflict, Services>,
  races = RACES,
): Repaired<A> =>
  Effect.catchTag(change(found), "Conflict", () =>
    Effect.flatMap(read(found.id), (fresh) =>
      fresh && races > 0
        ? againstLanes(fresh, read, change, races - 1)
        : refuse(`${found.id} was changed by the gateway meanwhile`),
    ),
  );

const presentIdentity = ({
  accountId,
  identity,
}: Intent | InboxRecord): Effect.Effect<string, StoreError, Accounts | Values> =>
  Effect.flatMap(Accounts, (accounts) => {
    const binding = accounts.find(accountId)?.account.identity.binding();
    return binding === undefined
      ? Effect.map(lastLogin(accountId), (last) => last ?? identity)
      : Effect.succeed(binding);
  });

const eventFor = (intent: Intent, remedy: Remedy): Repaired<IntentEvent> =>
  Effect.gen(function* () {
    if (remedy.type === "cancel") return { type: "cancelled", reason: `cancelled by ${BY}` };
    if (remedy.type !== "retry" && !intent.held)
      return yield* refuse(`Intent ${intent.id} cannot be resolved: it is ${intent.status}, and not held`);
    const account = (yield* Accounts).find(intent.accountId)?.account;
    if (remedy.type === "sent") {
      const receipt = { platformMessageId: remedy.platformMessageId };
      return { type: "delivered", receipt, by: BY, hooks: account !== undefined && hasHooks(account) };
    }
    const expiresAt = (yield* Clock.currentTimeMillis) + (account?.settings.expiresIn ?? DEFAULT_LIFE_MS);
    return { type: "retried", expiresAt, identity: yield* presentIdentity(intent) };
  });

export const repairIntent = (found: Intent, remedy: Remedy): Repaired<Intent> =>
  Effect.gen(function* () {
    const intentWriter = yield* makeIntentWriter();
    const mended = yield* againstLanes(found, (yield* IntentStore).get, (intent) =>
      Effect.flatMap(eventFor(intent, remedy), (event) => intentWriter.apply(intent, [event])),
    );
    (yield* Accounts).find(mended.accountId)?.wake("send", mended.conversation);
    return mended;
  });

const repairEvent = (found: InboxRecord, event: InboxEvent): Repaired<InboxRecord> =>
  Effect.gen(function* () {
    const inbox = yield* Inbox;
    const record = yield* againstLanes(found, inbox.get, (before) =>
      Effect.gen(function* () {
        const after = yield* transition(before, event, yield* Clock.currentTimeMillis);
        return yield* Effect.as(inbox.update(before, after, []), after);
      }),
    );
    (yield* Events).publish({ type: "inbox", record });
    (yield* Accounts).find(record.accountId)?.wake("turn", record.conversation);
    return record;
  });

/** The turn runs again under its id, with all its attempts, and does not repeat what it has said. */
export const retryEvent = (found: InboxRecord): Repaired<InboxRecord> =>
  Effect.flatMap(presentIdentity(found), (identity) => repairEvent(found, { type: "retried", identity }));

/** Its content goes and its key stays, so that a redelivery still starts nothing. */
export const clearEvent = (found: InboxRecord): Repaired<InboxRecord> =>
  repairEvent(found, { type: "cleared", reason: `cleared by ${BY}` });
