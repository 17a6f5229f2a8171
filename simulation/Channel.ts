// The adapter between the gateway and the simulated platform, and the platform's feed of events.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  AccountHost,
  type AnyChannel,
  type ChannelMessageAdapter,
  type DeliveryError,
  defineChannelMessageAdapter,
  type InboundEvent,
  type MessageReceiveAdapter,
  Setting,
} from "../src/sdk/index.js";
import type { AccountHostService } from "../src/services/ports/AccountHost.js";
import type { Defects } from "./Defects.js";
import type { Platform } from "./Platform.js";
import { fileFor, SEND_TIMEOUT_MS, STAFF_CHAT, type World } from "./World.js";

export interface Feed {
  /** How many webhooks it has posted, if it posts any. */
  readonly posted?: () => number;
  readonly publish: (event: InboundEvent) => void;
  /** The conversations that have events which the platform would still deliver. */
  readonly unacknowledged: () => ReadonlyArray<InboundEvent>;
  readonly receive: Pick<MessageReceiveAdapter, "source" | "webhook">;
}

export const makeFeed = (world: World, defects: Defects): Feed => {
  const { random, setup } = world;
  const events: Array<InboundEvent> = [];
  /** Wakes the latest source. A list of them would keep every killed gateway in memory. */
  let wake: ((done: Effect.Effect<void>) => void) | undefined;
  let acknowledged = 0;
  const published = Effect.async<void>((resume) => {
    if (acknowledged < events.length) resume(Effect.void);
    else wake = resume;
  });
  return {
    unacknowledged: () => events.slice(acknowledged),
    publish: (event) => {
      events.push(event);
      wake?.(Effect.void);
    },
    receive: {
      source: (receiver) =>
        Effect.gen(function* () {
          const byCursor = setup.resumes === "cursor";
          if (byCursor) acknowledged = Number((yield* receiver.cursor) ?? 0);
          yield* receiver.ready;
          while (true) {
            yield* published;
            const end = Math.min(events.length, acknowledged + random.between(1, 3));
            const again = acknowledged > 0 && random.happens(0.2) ? random.between(0, acknowledged - 1) : undefined;
            const batch = [
              ...(again === undefined ? [] : events.slice(again, again + 1)),
              ...events.slice(acknowledged, end),
            ];
            world.note(`deliver ${batch.map(({ key }) => key)}`);
            defects.maybeThrow("the source");
            yield* receiver.accept(batch, byCursor ? String(end) : undefined);
            // An acknowledgement can be lost on its way.
            if (byCursor || !world.injectingFaults || random.happens(0.9)) acknowledged = end;
            world.note(`acknowledged ${acknowledged} events`);
          }
        }),
    },
  };
};

/** Chats whose names start with this share one rate limit. */
export const CROWD = "crowd";

/** In groups whose names start with this, the platform can show a message to one person. */
export const PRIVATE_GROUPS = "circle";

const Config = Schema.Struct({ token: Setting.Secret, server: Schema.optional(Schema.Number) });

/** Runs after each login to the platform. */
export type OnLogin = (host: AccountHostService, server: number) => Effect.Effect<void, DeliveryError>;

export const makeChannel = (
  { setup, features }: World,
  platform: Platform,
  feed: Feed,
  defects: Defects,
  onLogin?: OnLogin,
): AnyChannel => {
  /** An adapter can throw as it builds a request, or as it reads the response. */
  const buggy =
    <Args extends Array<unknown>, A, E>(name: string, call: (...args: Args) => Effect.Effect<A, E>) =>
    (...args: Args): Effect.Effect<A, E> => {
      defects.maybeThrow(`the adapter's ${name}`);
      return Effect.tap(call(...args), () => defects.maybeThrow(`the adapter, after its ${name}`));
    };
  const [send, edit, remove] = [
    buggy("send", platform.send),
    buggy("edit", platform.edit),
    buggy("delete", platform.remove),
  ];
  const find = buggy("lookup", platform.find);
  const login = buggy("login", () => platform.login);
  const afterSend = buggy("hook", () => Effect.void);
  // Only the account with a source has a menu, since each one costs a read at every start.
  const hasMenu = features.sendOptions && feed.receive.source !== undefined;
  const registerCommands: ChannelMessageAdapter["registerCommands"] = (commands) =>
    Effect.map(platform.login, () => {
      for (const { name } of commands) platform.menu.add(name);
    });
  const makeAdapter = (host: AccountHostService, server = 0): ChannelMessageAdapter => ({
    resolveTarget: (id) => {
      // The staff chat is resolved as the account is built, where a bug would stop the start.
      if (id === STAFF_CHAT.id) return STAFF_CHAT;
      defects.maybeThrow("resolveTarget");
      return id === "odd" ? { kind: "direct", id, label: null as never } : { kind: "direct", id };
    },
    directTarget: (id) => ({ kind: "direct", id }),
    isAlias: (address) => address.startsWith("@"),
    ...(hasMenu && { registerCommands }),
    login: Effect.as(
      Effect.suspend(() => (onLogin ? Effect.zipRight(login(), onLogin(host, server)) : login())),
      { identity: "bot" },
    ),
    receive: { ...feed.receive, download: buggy("download", ({ ref = "" }) => Effect.succeed(fileFor(ref).content)) },
    budgets: ({ id }) => {
      if (id.startsWith(CROWD)) return [{ key: CROWD, intervalMs: 100, burst: 1 }];
      return setup.paced ? [{ key: id, intervalMs: 200, burst: 3 }] : [];
    },
    live: { stream: { supports: () => true, start: send, update: edit, finish: edit, cancel: remove } },
    send: {
      send: (part) => (setup.defectRate > 0 ? defects.aroundSend(host.state, send(part)) : send(part)),
      ...(setup.defectRate > 0 && { afterSendSuccess: afterSend, afterCommit: afterSend }),
      edit,
      delete: remove,
      canSendPrivately: ({ target }) => target.id.startsWith(PRIVATE_GROUPS),
      timeoutMs: SEND_TIMEOUT_MS,
      reconcileUnknownSend: (part) =>
        Effect.map(find(part), (receipt) => (receipt ? { status: "sent", receipt } : { status: "not_sent" })),
    },
  });
  return defineChannelMessageAdapter({
    id: "simulated",
    label: "Simulated",
    config: Config,
    capabilities: {
      text: { maxLength: setup.maxLength },
      attachments: { upload: true, remoteUrl: false },
      interactive: { buttons: true, cards: true, privateReplies: true },
      threads: { reply: true, nativeThread: true },
      live: { edit: setup.edits, delete: setup.edits, nativeStream: setup.edits, progress: true, intervalMs: 400 },
      delivery: {
        keyWindowMs: setup.recovery === "key" ? setup.keyWindowMs : undefined,
        lookup: setup.recovery === "lookup" ? "exact" : undefined,
      },
    },
    make: ({ server }) => Effect.map(AccountHost, (host) => makeAdapter(host, server)),
  });
};
