// A chat platform that misbehaves in every way that a real one may, and remembers what it showed.
import * as Effect from "effect/Effect";
import { MAX_ATTEMPTS } from "../src/domain/intent/FailurePolicy.js";
import { type DeliveryError, maybeSent, notSent, type OutboundPart, type PartReceipt } from "../src/sdk/index.js";
import { chatOf, fileFor, SEND_TIMEOUT_MS, type World, wordOfFile } from "./World.js";

export const SECRET = "the-bot-token";
/** The retry-after for a chat that is `throttled`. */
export const THROTTLED_MS = 5000;

export interface Post {
  readonly id: string;
  readonly chat: string;
  readonly key: string;
  readonly at: number;
  text: string;
  /** What it shows was written as a preview. */
  draft: boolean;
  deleted: boolean;
  /** The gateway got its id, and had time to store it. */
  known: boolean;
  /** Faults in a row that could each have cost an attempt to remove it. */
  faultsInARow: number;
}

type Answer<A> = Effect.Effect<A, DeliveryError>;

export interface Platform {
  /** In the order in which people see them. */
  readonly posts: ReadonlyArray<Post>;
  /** The chat of each request, in the order in which they were made. */
  readonly requests: ReadonlyArray<string>;
  /** The chats in which it has refused a message for good. The gateway may then send that in a plainer form. */
  readonly refusedIn: ReadonlySet<string>;
  /** The names of the commands in the bot's menu. */
  readonly menu: Set<string>;
  /** Tells of each post as it is made or edited. */
  readonly watch: (listener: (post: Post, part: OutboundPart) => void) => void;
  readonly login: Answer<void>;
  readonly send: (part: OutboundPart) => Answer<PartReceipt>;
  readonly edit: (part: OutboundPart, of: PartReceipt) => Answer<PartReceipt>;
  readonly remove: (target: OutboundPart["target"], of: PartReceipt) => Answer<void>;
  readonly find: (part: OutboundPart) => Answer<PartReceipt | undefined>;
  /** The gateway crashed or its store failed. */
  readonly noteGatewayFault: () => void;
  /** `paused` and `restarting` are set from when that is asked for, which is some time before it cuts anything short. */
  readonly conditions: {
    down: boolean;
    storeDown: boolean;
    paused?: boolean;
    restarting?: boolean;
    throttled?: string;
  };
}

export const makePlatform = (world: World): Platform => {
  const { random, setup, now, after, note } = world;
  const posts: Array<Post> = [];
  const requests: Array<string> = [];
  const refusedIn = new Set<string>();
  const byKey = new Map<string, Post>();
  const drafts = new Set<Post>();
  const conditions: Platform["conditions"] = { down: false, storeDown: false };
  const listeners: Array<Parameters<Platform["watch"]>[0]> = [];
  let gatewayFaults = 0;

  const countFault = (chat: string | undefined): void => {
    for (const post of drafts) if (post.chat === (chat ?? post.chat)) post.faultsInARow++;
  };
  const resetFaults = (chat: string): void => {
    for (const post of drafts) if (post.chat === chat && post.faultsInARow < MAX_ATTEMPTS) post.faultsInARow = 0;
  };
  const refused = (): DeliveryError => notSent("transient", `Connection refused for /bot${SECRET}`);
  const throttled = (retryAfterMs: number): DeliveryError => notSent("rate_limit", "429", { retryAfterMs });

  /** One request. `act` is what it does once it lands, which it may do after its caller has gone. */
  const request = <A>(what: string, chat: string, act: () => Answer<A>): Answer<A> =>
    Effect.async((answer) => {
      const faulty = world.injectingFaults && random.happens(setup.platformFaultRate);
      const usual = faulty ? random.oneOf(["429", "refused", "lost", "reset", "late", "late", "silent"]) : "served";
      const fate = conditions.down ? "refused" : chat === conditions.throttled ? "throttled" : usual;
      requests.push(chat);
      note(`${what} in ${chat}: ${fate}`);
      if (fate !== "served" && fate !== "429" && fate !== "throttled") countFault(chat);
      switch (fate) {
        case "served":
          return random.happens(0.5) ? answer(act()) : after(random.between(1, 300), () => answer(act()));
        case "throttled":
          return answer(throttled(THROTTLED_MS));
        case "429":
          return answer(throttled(random.between(0, 3000)));
        case "refused":
          return answer(refused());
        case "lost":
          return answer(maybeSent("502"));
        case "reset":
          act();
          return answer(maybeSent("The connection was reset"));
        case "late":
          after(random.oneOf([random.between(1, SEND_TIMEOUT_MS), SEND_TIMEOUT_MS]) - 1, act);
          return random.happens(0.5) ? answer(maybeSent("504")) : undefined;
        case "silent":
          return undefined;
      }
    });

  const write = (post: Post, part: OutboundPart): void => {
    post.text = part.attachment ? `${part.text} ${wordOfFile(part.attachment)}` : part.text;
    post.draft = part.kind === "preview";
    if (post.draft) drafts.add(post);
    else drafts.delete(post);
    note(`post ${post.id} in ${post.chat} shows ${post.draft ? "the draft " : ""}"${post.text}"`);
    for (const listener of listeners) listener(post, part);
  };

  const create = (part: OutboundPart): Post => {
    const earlier = setup.recovery === "key" ? byKey.get(part.key) : undefined;
    if (earlier && now() <= earlier.at + setup.keyWindowMs) return earlier;
    const post: Post = {
      ...{ id: String(posts.length), chat: chatOf(part.target), key: part.key, at: now() },
      ...{ text: "", draft: false, deleted: false, known: false, faultsInARow: 0 },
    };
    posts.push(post);
    byKey.set(post.key, post);
    write(post, part);
    return post;
  };

  const change = (of: PartReceipt, apply: (post: Post) => void): Answer<PartReceipt> => {
    const post = posts[Number(of.platformMessageId)];
    if (post === undefined || post.deleted) return notSent("not_found", "No such message", { missing: "message" });
    apply(post);
    return Effect.succeed(of);
  };

  return {
    posts,
    requests,
    refusedIn,
    conditions,
    menu: new Set(),
    watch: (listener) => void listeners.push(listener),
    login: Effect.suspend(() => (conditions.down ? refused() : Effect.void)),
    noteGatewayFault: () => {
      gatewayFaults++;
      countFault(undefined);
    },
    send: (part) => {
      const chat = chatOf(part.target);
      const [faultsBefore, stopping] = [gatewayFaults, conditions.paused || conditions.restarting];
      if (part.text.length > setup.maxLength) world.violate("too long", part.text);
      if (part.attachment && part.content?.size !== fileFor(wordOfFile(part.attachment)).content.length)
        world.violate("wrong file", `${part.attachment.name} has ${part.content?.size} bytes`);
      const act = (): Answer<Post> => {
        if (!world.injectingFaults || !random.happens(setup.platformFaultRate / 20))
          return Effect.succeed(create(part));
        refusedIn.add(chat);
        return notSent(random.oneOf(["permission", "invalid_payload"]), "Refused");
      };
      return Effect.map(request(`send ${part.key}`, chat, act), (post) => {
        if (part.kind !== "preview") resetFaults(chat);
        else after(1, () => (post.known ||= gatewayFaults === faultsBefore && !stopping && !conditions.storeDown));
        return { platformMessageId: post.id };
      });
    },
    edit: (part, of) =>
      request(`edit ${of.platformMessageId}`, chatOf(part.target), () =>
        change(of, (post) => {
          post.known = true;
          write(post, part);
        }),
      ),
    remove: (target, of) =>
      request(`delete ${of.platformMessageId}`, chatOf(target), () =>
        change(of, (post) => {
          post.deleted = true;
          drafts.delete(post);
          note(`post ${post.id} is deleted`);
        }),
      ),
    find: (part) =>
      request(`look up ${part.key}`, chatOf(part.target), () => {
        const post = byKey.get(part.key);
        return Effect.succeed(post && { platformMessageId: post.id });
      }),
  };
};
