// A mutation is a real bug that the simulation must catch. These helpers add one by wrapping the gateway's stores.

import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type { DurableSendIntent } from "../src/domain/intent/Intent.js";
import { Inbox, type InboxService } from "../src/services/ports/store/Inbox.js";
import { IntentStore, type IntentStoreService } from "../src/services/ports/store/IntentStore.js";
import type { Storage } from "../src/services/ports/store/Storage.js";
import { Values, type ValuesService } from "../src/services/ports/store/Values.js";
import type { EpisodeOptions } from "./Episode.js";
import type { Setup } from "./World.js";

export interface Mutation extends EpisodeOptions {
  readonly name: string;
  /** The rule that it breaks, and the episodes in which it can. */
  readonly breaks: string;
  readonly showsIn?: (setup: Setup) => boolean;
}

type Stores = Layer.Layer<never, never, Storage>;

/** Replaces some members of a store service. */
export const serviceWith = <Id, Service>(
  tag: Context.Tag<Id, Service>,
  change: (real: Service) => Partial<Service>,
): Stores =>
  Layer.effect(
    tag,
    Effect.map(Effect.context<Storage>(), (context) => {
      const real = Context.unsafeGet(context, tag);
      return { ...real, ...change(real) };
    }),
  );

export const intentsWith = (change: (real: IntentStoreService) => Partial<IntentStoreService>): Stores =>
  serviceWith(IntentStore, change);

export const inboxWith = (change: (real: InboxService) => Partial<InboxService>): Stores => serviceWith(Inbox, change);

export const storedAs = (alter: (intent: DurableSendIntent) => DurableSendIntent): Stores =>
  intentsWith((real) => ({
    insert: (intent, _claimed, inSameCommit) => real.insert(intent, undefined, inSameCommit),
    update: (before, after, inSameCommit) => real.update(before, alter(after), inSameCommit),
  }));

/** Alters the intents that a lane reads from the front of its queue. */
export const readAs = (
  alter: (intents: ReadonlyArray<DurableSendIntent>) => ReadonlyArray<DurableSendIntent>,
): Stores =>
  intentsWith((real) => ({
    front: (...query) => Effect.map(real.front(...query), (front) => ({ ...front, intents: alter(front.intents) })),
  }));

export const commitWith = (change: (real: ValuesService) => ValuesService["commit"]): Stores =>
  serviceWith(Values, (real) => ({ commit: change(real) }));
