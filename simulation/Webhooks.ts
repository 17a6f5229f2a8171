// A platform that posts each event until it is acknowledged. It keeps order within a chat, and posts to chats at once.
import * as Effect from "effect/Effect";
import { serveWebhook } from "../src/layers/http/Hooks.js";
import { type InboundEvent, WebhookRefused } from "../src/sdk/index.js";
import { Accounts } from "../src/services/account/Accounts.js";
import type { TestGateway } from "../src/testing/Gateway.js";
import type { Feed } from "./Channel.js";
import type { Defects } from "./Defects.js";
import { SECRET } from "./Platform.js";
import type { World } from "./World.js";

export const WEBHOOK_ACCOUNT = "hooks";

const chatIdOf = (event: InboundEvent): string | undefined =>
  "message" in event ? event.message.target.id : "chatId" in event ? event.chatId : undefined;

export const makeWebhookFeed = (account: string, world: World, defects: Defects, gateway: () => TestGateway): Feed => {
  const { random, note, fork } = world;
  const unacknowledged = new Set<InboundEvent>();
  const chats = new Map<string | undefined, Effect.Semaphore>();
  let posted = 0;

  /** Gives whether the gateway answered with 200. */
  const post = (event: InboundEvent, signature = SECRET): Effect.Effect<boolean> => {
    const body = Buffer.from(JSON.stringify(event));
    const request = { method: "POST", query: new URLSearchParams(), headers: { signature }, body };
    return gateway()
      .call(Effect.flatMap(Accounts, (accounts) => serveWebhook(accounts, account, request)))
      .pipe(
        Effect.matchCause({ onSuccess: ({ status }) => status, onFailure: () => "no answer" }),
        Effect.map((status) => {
          posted++;
          note(`webhook with ${event.key}: ${status}`);
          return status === 200;
        }),
      );
  };

  const deliver = Effect.fnUntraced(function* (event: InboundEvent) {
    // A platform that times out posts again, while its first request may still be being served.
    if (random.happens(0.2)) fork(Effect.delay(post(event), random.oneOf([0, 0, 500, 5000])));
    if (random.happens(0.05)) fork(post({ kind: "ignored", key: event.key, reason: "forged" }, "forged"));
    // An acknowledgement can be lost on its way.
    while (!(yield* post(event)) || (world.injectingFaults && random.happens(0.1)))
      yield* Effect.sleep(random.between(1, 1500));
    unacknowledged.delete(event);
  });

  return {
    posted: () => posted,
    unacknowledged: () => [...unacknowledged],
    publish: (event) => {
      const inOrder = chats.get(chatIdOf(event)) ?? Effect.unsafeMakeSemaphore(1);
      chats.set(chatIdOf(event), inOrder);
      unacknowledged.add(event);
      // The oldest is taken once the permit is held, since a semaphore does not keep its waiters in order.
      const oldest = (): InboundEvent => [...unacknowledged].find((it) => chatIdOf(it) === chatIdOf(event)) ?? event;
      fork(inOrder.withPermits(1)(Effect.suspend(() => deliver(oldest()))));
    },
    receive: {
      webhook: ({ headers, body }, receiver) => {
        if (headers.signature !== SECRET) return new WebhookRefused({ status: 401, message: "A wrong signature" });
        defects.maybeThrow("the webhook");
        return Effect.as(receiver.accept([JSON.parse(body.toString())]), {});
      },
    },
  };
};
