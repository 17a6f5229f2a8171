// A scenario is one feature's traffic and rules. It has chats of its own, so that it disturbs no other feature's rules.
import type * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import type * as Scope from "effect/Scope";
import type { InboundMessage } from "../src/domain/inbox/Inbound.js";
import type { InboxRecord } from "../src/domain/inbox/InboxRecord.js";
import type { DurableSendIntent } from "../src/domain/intent/Intent.js";
import { withAdminServices } from "../src/layers/admin/AdminServices.js";
import type { AdminServices } from "../src/services/admin/AdminContext.js";
import type { AgentService } from "../src/services/ports/Agent.js";
import type { StoreError } from "../src/services/ports/store/StoreError.js";
import type { Wiring } from "../src/testing/Faults.js";
import type { TestGateway } from "../src/testing/Gateway.js";
import type { TestServices } from "../src/testing/GatewayInstances.js";
import type { SimulatedAccount } from "./Account.js";
import type { World } from "./World.js";

/** What the gateway has stored when all work has ended. */
export interface Outcomes {
  readonly intents: ReadonlyArray<DurableSendIntent>;
  readonly inbox: ReadonlyArray<InboxRecord>;
  /** Whether the event with this key has no answer, and an operator is told why. */
  readonly hasFailed: (key: string) => boolean;
}

export interface Scenario {
  /** The chance that `act` is run, at each step of the faults. It is also run once after them. */
  readonly chance: number;
  readonly act: (gateway: TestGateway) => Effect.Effect<void>;
  /** Answers the guests whose ids start with `guests`. */
  readonly agent?: AgentService & { readonly guests: string };
  /** Runs at each start of the gateway, before its accounts are built. Only the store and the events exist by then. */
  readonly beforeStart?: Effect.Effect<unknown, StoreError, TestServices>;
  /** Runs at each start of the gateway, and gives services to add to it. */
  readonly start?: (wiring: Wiring) => Effect.Effect<Context.Context<never>, StoreError, TestServices | Scope.Scope>;
  /** Runs when the work of the faulty time has ended. */
  readonly whenQuiet?: (gateway: TestGateway) => Effect.Effect<void>;
  /** Runs when all other work has ended. */
  readonly last?: (gateway: TestGateway) => Effect.Effect<void>;
  /** It runs before the accounts are judged, so it can still add to the messages that they owe. */
  readonly judge?: (outcomes: Outcomes, gateway: TestGateway) => Effect.Effect<void> | void;
}

/** Every account admits people with this role. */
export const GUEST_ROLE = "guest";

/** A guest writes, by default in their direct chat. The message's id is its event's key too. */
export const guestWrites = (
  { world, feed }: SimulatedAccount,
  guest: string,
  fields: Pick<InboundMessage, "id" | "text"> & Partial<InboundMessage>,
): void => {
  const sender = { id: guest, roles: [GUEST_ROLE] };
  const message: InboundMessage = { target: { kind: "direct", id: guest }, sender, mentioned: true, ...fields };
  world.note(`${guest} writes ${message.id} in ${message.target.id}: ${message.text}`);
  feed.publish({ kind: message.press ? "interaction" : "message", key: message.id, message });
};

/** Asks the gateway until it answers without an error, as a caller who retries does. */
export const untilAnswered = <A, E>(
  { random }: World,
  gateway: TestGateway,
  request: Effect.Effect<A, E, TestServices>,
): Effect.Effect<A> =>
  Effect.gen(function* () {
    while (true) {
      const answer = yield* Effect.either(Effect.sandbox(gateway.call(request)));
      if (Either.isRight(answer)) return answer.right;
      yield* Effect.sleep(random.between(1, 1000));
    }
  });

export const asAdmin = <A, E>(operation: Effect.Effect<A, E, AdminServices>): Effect.Effect<A, E, AdminServices> =>
  Effect.flatMap(Effect.flatMap(Effect.context<AdminServices>(), withAdminServices), (services) =>
    Effect.provide(operation, services),
  );

export const sendsTo = ({ intents }: Outcomes, chat: string): ReadonlyArray<DurableSendIntent> =>
  intents.filter(({ message }) => message.target.id === chat);

/** Whether everything for this chat was sent, and in the form that was asked for. */
export const allSent = (outcomes: Outcomes, { platform }: SimulatedAccount, chat: string): boolean =>
  !platform.refusedIn.has(chat) && sendsTo(outcomes, chat).every(({ status }) => status === "sent");
