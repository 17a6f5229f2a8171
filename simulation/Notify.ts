// Tools that post to notify endpoints, and post again until they are answered. Each notification must show once.
import { createHmac } from "node:crypto";
import { Readable } from "node:stream";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { NotifySettings } from "../src/domain/settings/NotifySettings.js";
import { type Config, GatewayConfig } from "../src/layers/config/Config.js";
import { makeServeNotify, type ServeNotify } from "../src/layers/notify/Serve.js";
import { Outbox } from "../src/services/outbound/Outbox.js";
import type { TestGateway } from "../src/testing/Gateway.js";
import type { SimulatedAccount } from "./Account.js";
import type { Defects } from "./Defects.js";
import { SECRET } from "./Platform.js";
import { allSent, type Scenario, untilAnswered } from "./Scenario.js";
import type { ExpectedMessage } from "./World.js";

const CHAT = "notices";

type Endpoint = Omit<typeof NotifySettings.Encoded, "token">;

interface Alert {
  /** The keys of the posts that have shown it as firing. */
  readonly firingIn: Set<string>;
  shownResolved: boolean;
  isOwed: boolean;
}

const signatureOf = (body: Buffer): string => `sha256=${createHmac("sha256", SECRET).update(body).digest("hex")}`;

export const makeNotify = (
  accounts: readonly [SimulatedAccount, ...Array<SimulatedAccount>],
  defects: Defects,
): Scenario => {
  const [{ id: account, world, platform }] = accounts;
  const { random, note, violate } = world;
  /** One server for each start of the gateway, found by that gateway's outbox. */
  const servers = new WeakMap<object, ServeNotify>();
  /** By the chat, which each alert has to itself. */
  const alerts = new Map<string, Alert>();
  /** By the chat, which each has to itself: the sends that have shown a GitHub issue, and whether one is owed. */
  const issues = new Map<string, { readonly sends: Set<string>; isOwed: boolean }>();

  /** Gives whether it must be delivered. After a bug in a hook or an adapter it may be refused, which status then shows. */
  const post = (gateway: TestGateway, endpoint: Endpoint, payload: unknown, id?: string): Effect.Effect<boolean> => {
    const config = Schema.decodeSync(GatewayConfig)({ notify: { tool: { ...endpoint, token: SECRET } } }) as Config;
    const body = Buffer.from(JSON.stringify(payload));
    const own =
      endpoint.format === "github"
        ? { "x-hub-signature-256": signatureOf(body), "x-github-event": "issues", "x-github-delivery": id }
        : { authorization: `Bearer ${SECRET}`, "idempotency-key": id };
    const headers = { ...own, "content-length": `${body.length}` };
    const request = { method: "POST", path: "", query: new URLSearchParams(), headers, remoteAddress: undefined };
    const serve = Effect.flatMap(Outbox, (outbox) => {
      const server = servers.get(outbox) ?? makeServeNotify();
      servers.set(outbox, server);
      return server(config, "tool", { ...request, body: Readable.from([body]) });
    });
    const send = untilAnswered(world, gateway, serve);
    // A sender that has missed the answer, or has timed out while it is still served, posts again.
    const again = Effect.delay(send, random.oneOf([0, 0, 500, 3000]));
    const before = defects.count();
    const posts = Effect.all(random.happens(0.4) ? [send, again] : [send], { concurrency: 2 });
    return Effect.map(posts, () => defects.count() === before);
  };

  const postNotice = Effect.fnUntraced(function* (gateway: TestGateway) {
    const word = world.nextWord();
    const expected: ExpectedMessage = { chat: CHAT, words: [word], afterFaults: !world.injectingFaults };
    for (const { world } of accounts) world.expectedMessages.push(expected);
    const targets = accounts.map(({ id }) => ({ account: id, to: CHAT }));
    const endpoint = {
      ...random.oneOf([{ format: "json", template: "{{text}}" }, { format: "slack" }]),
      dedupeWindow: "1h",
      targets,
    };
    const id = random.happens(0.5) ? `delivery${word.slice(1, -1)}` : undefined;
    expected.offered = note(`a tool posts ${word} ${id ? "with" : "without"} an id`);
    if (yield* post(gateway, endpoint, { text: word }, id))
      expected.accepted = note(`the notification ${word} is accepted`);
  });

  const fireAndResolve = Effect.fnUntraced(function* (gateway: TestGateway) {
    const chat = `alerts${alerts.size}`;
    const alert: Alert = { firingIn: new Set(), shownResolved: false, isOwed: false };
    alerts.set(chat, alert);
    for (const status of ["firing", "resolved"]) {
      const payload = { groupKey: chat, alerts: [{ status, labels: { alertname: "Down" } }] };
      alert.isOwed = yield* post(gateway, { format: "alertmanager", account, to: chat }, payload);
      note(`the alert in ${chat} is accepted as ${status}`);
      yield* Effect.sleep(random.between(0, 2000));
    }
  });

  const openIssue = Effect.fnUntraced(function* (gateway: TestGateway) {
    const chat = `repository${issues.size}`;
    const issue = { sends: new Set<string>(), isOwed: false };
    issues.set(chat, issue);
    const payload = { action: "opened", issue: { number: 1, title: "Broken" }, repository: { full_name: "a/b" } };
    issue.isOwed = yield* post(gateway, { format: "github", account, to: chat }, payload, chat);
    note(`GitHub's webhook for ${chat} is accepted`);
  });

  platform.watch(({ chat, key }, { text, card, message }) => {
    const [alert, shown] = [alerts.get(chat), `${text} ${card?.title}`];
    if (shown.includes("Broken")) issues.get(chat)?.sends.add(message.id);
    if (alert && shown.includes("Firing")) alert.firingIn.add(key);
    if (alert && shown.includes("Resolved")) alert.shownResolved = true;
  });

  return {
    chance: 0.08,
    act: (gateway) =>
      world.awaited(
        "a notification",
        random.oneOf([postNotice, postNotice, postNotice, fireAndResolve, openIssue])(gateway),
      ),
    judge: (outcomes) => {
      for (const [chat, { sends, isOwed }] of issues) {
        if (sends.size > 1) violate("said twice", `the issue in ${chat}`);
        if (sends.size === 0 && isOwed && allSent(outcomes, accounts[0], chat)) violate("lost", `the issue in ${chat}`);
      }
      for (const [chat, { firingIn, shownResolved, isOwed }] of alerts) {
        if (!allSent(outcomes, accounts[0], chat)) continue;
        if (firingIn.size > 1) violate("said twice", `the alert in ${chat}`);
        if (isOwed && !shownResolved) violate("lost", `the end of the alert in ${chat}`);
      }
    },
  };
};
