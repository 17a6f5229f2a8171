// One gateway under a base path, with a past and an account for each kind of trouble, and one browser.
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { afterAll, beforeAll, expect, onTestFinished, vi } from "vitest";
import { makeQaRoom, qaChannel } from "../../../src/testing/index.js";
import { launchBrowser } from "../../support/browser.js";
import { makeEmbedded, TOKEN } from "../../support/embedded.js";

export const HOSTILE = `<img src=x onerror="document.title='run'"></td><script>1</script>&amp; [a](javascript:1) #?/%`;
export const REFUSED = { kind: "permission", certainty: "not_sent", message: "The bot may not post here" };
export const PHONE = { viewport: { width: 390, height: 760 }, hasTouch: true, isMobile: true };
export const DAY = 86_400_000;

export const until = (read) => expect.poll(read, { timeout: 20_000, interval: 25 });

const AGE_MS = 23 * 60_000;
const BUSY = { kind: "transient", certainty: "not_sent", message: "The platform is down" };
const KEYS = {
  main: { staff: { to: "desk" } },
  other: {},
  guarded: { dm: "pairing" },
  paused: {},
  renamed: {},
  stuck: {},
  throttled: {},
  unanswered: { agent: "down" },
};

const agent = async function* ({ text, step, ask, signal }) {
  if (text === "fail") throw new Error("out of credit");
  if (text === "hang") return await once(signal, "abort");
  if (text === "human") return yield { type: "handoff" };
  if (text === "refund") {
    await step("look_up_order", () => "secret result", { input: { order: 7 } });
    await ask({ kind: "approval", text: `Refund ${HOSTILE}?` });
  }
  yield `Re: ${text}`;
};

/** What happened before the gateway under test started. */
const livePast = async ({ data, open }, rooms) => {
  const gateway = await open({ callbacks: {} });
  rooms.stuck.fail({ answer: BUSY, times: 1000 });
  rooms.renamed.fail({ answer: BUSY });
  const stuck = await gateway.submit({ account: "stuck", to: "ann", text: "hello" });
  await gateway.submit({ account: "stuck", to: "bob", text: "soon stale", expiresInMs: 60_000 });
  const damaged = await gateway.send({ account: "other", to: "damaged", text: "hello" });
  await vi.waitUntil(async () => (await gateway.intent(stuck.id)).failure, { timeout: 20_000 });
  await gateway.admin.pauseAccount({ id: "renamed" });
  const renamed = await gateway.submit({ account: "renamed", to: "ann", text: "for the old bot" });
  await gateway.close();
  const store = new Sqlite(join(data, "waybill.db"));
  // The rows are aged, since setting the clock would keep work from expiring in every later test of this process.
  store.function("aged", (state) => state.replace(/\b\d{13}\b/g, (time) => time - AGE_MS));
  store.exec(
    `UPDATE intents SET state = aged(state), created_at = created_at - ${AGE_MS}, updated_at = updated_at - ${AGE_MS}, timer_at = timer_at - ${AGE_MS} WHERE account = 'stuck'`,
  );
  store.prepare("UPDATE intents SET state = '{}' WHERE id = ?").run(damaged.id);
  store.close();
  return { stuck, renamed, damaged };
};

const helpersFor = (page) => {
  const role = (kind, name, within = page) => within.getByRole(kind, { name, exact: typeof name === "string" });
  const dialog = page.getByRole("dialog");
  return {
    ...{ page, role, dialog },
    see: (text, within = page) => within.getByText(text).first().waitFor(),
    row: (text) => page.locator("tbody tr", { hasText: text }),
    rows: (count) => until(() => page.locator("tbody tr").count()).toBe(count),
    visit: (hash) => page.evaluate((to) => location.assign(`#/${to}`), hash),
    confirm: (label) => role("button", label, dialog).click(),
    /** Has the page read everything again, as it does each second. */
    poll: () => page.evaluate(() => document.dispatchEvent(new Event("visibilitychange"))),
    /** The next such request is carried out, and its answer is lost. */
    loseAnswer: (path) =>
      page.route(`**/v1/${path}?`, (route) => route.fetch().then(() => route.abort()), { times: 1 }),
    search: async (text) => {
      await page.keyboard.press("/");
      await page.keyboard.insertText(text);
      await page.keyboard.press("Enter");
    },
  };
};

export const useWorld = () => {
  const world = {};
  const cleanUps = [];
  afterAll(async () => {
    for (const cleanUp of cleanUps.reverse()) await cleanUp();
  });

  beforeAll(async () => {
    const launching = launchBrowser();
    cleanUps.push(async () => (await launching).close());
    // Both a callback's receiver and a model's server.
    const receiver = createServer(({ url }, response) =>
      response.writeHead(503, url === "/" ? {} : { "retry-after": "60" }).end(),
    );
    await once(receiver.listen(0, "127.0.0.1"), "listening");
    cleanUps.push(() => receiver.close());
    const billing = {
      url: `http://127.0.0.1:${receiver.address().port}/`,
      secret: "whsec_c2VjcmV0c2VjcmV0",
      accounts: ["other"],
      events: ["message.sent"],
    };
    const rooms = Object.fromEntries(Object.keys(KEYS).map((name) => [name, makeQaRoom()]));
    const common = { dm: "open", recovery: "none", onUnknown: "hold", pacing: "off", live: "off" };
    const accounts = Object.fromEntries(
      Object.entries(KEYS).map(([name, keys]) => [name, { channel: qaChannel(rooms[name]), ...common, ...keys }]),
    );
    const http = { port: 0, token: TOKEN, basePath: "/waybill" };
    const embedded = makeEmbedded(
      {
        accounts,
        http,
        agents: { main: agent, down: { type: "openai", baseUrl: `${billing.url}v1`, model: "m" } },
        log: { level: "error" },
      },
      (cleanUp) => cleanUps.push(cleanUp),
    );
    const past = await livePast(embedded, rooms);
    const gateway = await embedded.open({
      accounts: { ...accounts, renamed: { ...accounts.renamed, name: "new bot" } },
      callbacks: { billing },
    });
    await gateway.admin.resumeAccount({ id: "renamed" });
    await gateway.admin.pauseAccount({ id: "paused" });
    const browser = await launching;

    const send = (to, text, fields) => gateway.send({ account: "main", to, text, ...fields });
    const faulty = (answer) => (to, fields) => {
      rooms[fields?.account ?? "main"].fail({ answer, conversation: to });
      return send(to, "hello", fields);
    };
    const eventOf = async (account, to) => (await gateway.admin.listInbox({ account, to })).items[0];
    Object.assign(world, {
      ...{ gateway, rooms, past, send, eventOf },
      admin: gateway.admin,
      failed: faulty(REFUSED),
      held: faulty("reset"),
      statusOf: async ({ id }) => (await gateway.intent(id)).status,
      say: async (sender, text, { account = "main", ...fields } = {}) => {
        await gateway.request(`/hooks/${account}`, { sender, text, ...fields });
        return eventOf(account, fields.conversation ?? sender);
      },
      /** A signed-in tab. The test fails if a script in it throws, or if it asks anything of another address. */
      open: async (hash, { token = TOKEN, url = gateway.url, ...options } = {}) => {
        const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, ...options });
        page.setDefaultTimeout(20_000);
        const wrong = [];
        page.on("pageerror", ({ message }) => wrong.push(message));
        page.on(
          "console",
          (entry) => entry.type() === "error" && !entry.text().startsWith("Failed to load") && wrong.push(entry.text()),
        );
        page.on(
          "request",
          (request) => (!request.url().startsWith(url) || request.url().includes(TOKEN)) && wrong.push(request.url()),
        );
        onTestFinished(async () => {
          await page.close();
          expect(wrong).toEqual([]);
        });
        // Only at the first load, so that signing out lasts.
        const signIn = (given) => {
          if (window.name === "") sessionStorage.setItem("waybill.token", given);
          window.name = "signed in";
        };
        if (token) await page.addInitScript(signIn, token);
        await page.goto(`${url}/console#/${hash}`);
        return helpersFor(page);
      },
    });
  });
  return world;
};
