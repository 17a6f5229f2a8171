import { once } from "node:events";
import { createServer } from "node:http";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { hasBrowser, openPage } from "../support/browser.js";
import { eventually, makeInstallation } from "../support/gatewayProcess.js";

vi.setConfig({ testTimeout: 120_000 });

const HOSTILE = `<img src=x onerror="document.title='run'"></td><script>1</script>&amp; #?/%`;
const REFUSED = { kind: "permission", certainty: "not_sent", message: HOSTILE };
const ACCOUNTS = {
  local: { channel: "qa", dm: "open", recovery: "none", onUnknown: "hold", pacing: "off" },
  guarded: { channel: "qa", dm: "pairing" },
};

/** `before` runs ahead of the first page. The test ends by calling `expectNothingRan`. */
const openConsole = async ({ before, viewport, agent = { type: "echo" } } = {}) => {
  const configService = makeInstallation({ agents: { main: agent }, accounts: ACCOUNTS });
  const gateway = await configService.start();
  const api = async (...request) => (await gateway.request(...request)).body;
  const send = (to, text) => api("/v1/messages?wait=true", { account: "local", to, text });
  const prepared = await before?.({ api, send });
  const { page, errors } = await openPage(gateway.url, { viewport });
  const role = (kind, name, within = page) => within.getByRole(kind, { name, exact: typeof name === "string" });
  const signIn = async (token = gateway.token) => {
    await page.getByLabel("Token").fill(token);
    await page.keyboard.press("Enter");
  };
  return {
    ...{ configService, gateway, api, send, prepared, page, role, signIn },
    see: (text, within = page) => within.getByText(text).first().waitFor(),
    row: (text) => page.locator("tbody tr", { hasText: text }),
    rows: (count) => eventually(async () => (await page.locator("tbody tr").count()) === count),
    visit: (title) => role("link", new RegExp(`^${title}`), role("navigation", "Console")).click(),
    confirm: (label) => role("button", label, page.getByRole("dialog")).click(),
    expectNothingRan: async () => {
      expect(await page.locator("main img, body script").count()).toBe(0);
      expect(errors.filter((error) => !error.startsWith("Failed to load resource"))).toEqual([]);
    },
  };
};

describe.runIf(hasBrowser)("the console", () => {
  it("asks for the token, shows health and charts as they change, and outlives a restart", async () => {
    const { configService, gateway, api, send, page, role, signIn, see, row, expectNothingRan } = await openConsole();
    const fetched = [];
    page.on("request", (request) => fetched.push(request.url()));
    expect(page.url()).toBe(gateway.console);
    expect((await fetch(gateway.console)).headers.get("content-security-policy")).toContain("default-src 'self'");
    await see(".waybill/token");
    for (const wrong of ["wrong", "漢"]) {
      await page.reload();
      await signIn(wrong);
      await see("not this gateway's token");
    }
    await signIn();
    await see("connected", row("local"));
    expect(await page.evaluate(() => [localStorage.length, sessionStorage.length, document.cookie])).toEqual([
      0,
      1,
      "",
    ]);

    await api("/hooks/local", { text: "hello" });
    await send("ann", "one");
    await see(/just now| ago/, row("local"));
    await see(/^Sends 2$/);
    await see(/^Median \d/);
    await role("img", /^Throughput/).press("ArrowLeft");
    await see(/\d\d:\d\d:00$/, page.locator(".legend"));

    await role("button", "Pause local").click();
    await role("button", "Pause").click();
    await see("paused", row("local"));
    const { id } = await api("/v1/messages", { account: "local", to: "ann", text: "later" });
    await row("local").locator(`a[href$="${id}"]`).waitFor();
    await role("button", "Resume local").click();
    expect((await api(`/v1/intents/${id}?wait=true`)).status).toBe("sent");

    await page.route("**/v1/status?", async (route) => {
      const status = await (await route.fetch()).json();
      await route.fulfill({ json: { ...status, problems: [{ message: "The disk is full" }] } });
    });
    await see("The disk is full");
    await page.unrouteAll({ behavior: "wait" });

    await gateway.kill();
    await see("cannot be reached");
    configService.configure({
      http: { port: Number(new URL(gateway.url).port) },
      accounts: { other: { channel: "qa" } },
    });
    await configService.start();
    await see("connected", row("other"));
    expect(await page.getByText("cannot be reached").count()).toBe(0);
    await expectNothingRan();
    await role("button", "Sign out").click();
    await page.getByLabel("Token").waitFor();
    expect(fetched.filter((url) => !url.startsWith(gateway.url) || url.includes(gateway.token))).toEqual([]);
  });

  it("filters and pages, and mends one record, chosen ones, or all that match", async () => {
    const before = async ({ api, send }) => {
      await api("/hooks/local", { fault: { matching: "refused", times: 231, answer: REFUSED } });
      await api("/hooks/local", { fault: { matching: "lost", times: 3, answer: "reset" } });
      await Promise.all(Array.from({ length: 230 }, (_, index) => send("ann", `refused ${index}`)));
      await send("bob", "refused");
      await api("/hooks/local", { text: "unanswered" });
      return await Promise.all(["a", "b", "c"].map((to) => send(to, "lost")));
    };
    const agent = createServer((_, response) => response.writeHead(400).end()).listen(0, "127.0.0.1");
    onTestFinished(() => void agent.close());
    await once(agent, "listening");
    const baseUrl = `http://127.0.0.1:${agent.address().port}`;
    const world = await openConsole({ before, agent: { type: "openai", baseUrl, model: "m" } });
    const { api, prepared, page, role, signIn, see, row, rows, visit, confirm } = world;
    const ids = () => page.locator("tbody code").allTextContents();
    const count = async (status) => (await api(`/v1/intents?status=${status}&limit=500`)).items.length;
    await signIn();

    await role("link", "3 held sends").click();
    await rows(3);
    for (const [index, label] of ["Mark sent", "Resend", "Cancel"].entries()) {
      await role("button", label, row(prepared[index].id)).click();
      await confirm(label);
      await rows(2 - index);
    }
    const ended = await Promise.all(prepared.map(({ id }) => api(`/v1/intents/${id}?wait=true`)));
    expect(ended.map(({ status, receipt }) => [status, receipt?.platformMessageIds.length])).toEqual([
      ["sent", 0],
      ["sent", 1],
      ["cancelled", undefined],
    ]);

    await role("link", /^Failed/).click();
    await rows(25);
    await see(HOSTILE);
    const first = await ids();
    await role("link", "Older").first().click();
    await see("Page 2");
    const second = await ids();
    expect([...first, ...second]).toEqual((await api("/v1/intents?status=failed")).items.map(({ id }) => id));
    for (const id of second.slice(0, 2)) await page.getByLabel(`Select ${id}`).check();
    await role("button", "Retry (2)").click();
    await confirm("Retry");
    await see("2 sends retried.");
    await role("button", "Retry", row(second[2])).click();
    await see("1 send retried.");

    await page.getByLabel("Conversation").fill("ann");
    await page.keyboard.press("Enter");
    await see("Page 1");
    await role("button", "Retry all").click();
    await page.keyboard.press("Escape");
    expect(await count("failed")).toBe(228);
    await role("button", "Retry all").click();
    await confirm("Retry");
    await see("227 sends retried.");
    await see("No sends match.");
    expect(await count("failed")).toBe(1);

    await visit("Inbound");
    await role("button", "Retry", row("failed")).click();
    await see("1 event retried.");
    await row("you").getByRole("link").click();
    await see("retried", page.locator(".timeline"));
    await world.expectNothingRan();
  });

  it("traces, pairs, sends and chats on a phone, with bodies hidden and hostile text as text", async () => {
    const before = async ({ api }) => {
      await api("/hooks/local", { id: HOSTILE, sender: `${HOSTILE}${"w".repeat(300)}`, text: `secret ${HOSTILE}` });
      await api("/hooks/guarded", { sender: HOSTILE, text: "let me in" });
    };
    const world = await openConsole({ before, viewport: { width: 360, height: 700 } });
    const { api, page, role, signIn, see, row, rows, visit, confirm } = world;
    const expectTidy = async () => {
      expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
      await world.expectNothingRan();
    };
    const search = async (id) => {
      await page.keyboard.press("/");
      await page.keyboard.insertText(id);
      await page.keyboard.press("Enter");
    };
    const answers = [];
    page.on("response", (response) => answers.push(response.text().catch(() => "")));
    await signIn();
    await rows(2);
    await expectTidy();

    await search("nothing");
    await see('has the id "nothing"');
    await search(` ${HOSTILE} `);
    await see("delivered", page.locator(".timeline"));
    const steps = await page.locator(".timeline strong").allTextContents();
    expect(steps).toEqual(expect.arrayContaining(["received", "accepted", "attempt", "delivered"]));
    expect((await Promise.all(answers)).join()).not.toContain("secret");
    await page.getByLabel("Show bodies").check();
    await see(`secret ${HOSTILE}`);
    await expectTidy();

    await visit("Inbound");
    await rows(2);
    expect(await page.content()).not.toContain("secret");
    await page.getByLabel("Show bodies").check();
    await see(`secret ${HOSTILE}`);
    await expectTidy();

    await visit("Pairing");
    await role("button", "Approve", row(HOSTILE)).click();
    await confirm("Approve");
    await role("button", "Revoke").waitFor();
    expect((await api("/v1/pairings")).items).toMatchObject([{ sender: HOSTILE, status: "approved" }]);
    await expectTidy();
    await role("button", "Revoke").click();
    await confirm("Revoke");
    await see("Nobody is paired.");

    await visit("New message");
    await role("textbox", "To").fill("ann");
    await role("button", "Send").click();
    await page.locator("form .notice").waitFor();
    await role("textbox", "Text").fill("From the form");
    await page.getByLabel("Files").setInputFiles({ name: "a.txt", mimeType: "text/plain", buffer: Buffer.from("abc") });
    await expectTidy();
    // The first answer is lost on its way back.
    await page.route("**/v1/messages?", (route) => route.fetch().then(() => route.abort()), { times: 1 });
    await role("button", "Send").click();
    await see("cannot be reached");
    await role("button", "Send").click();
    await see(/^sent$/);
    expect((await api("/v1/intents?to=ann&bodies=true")).items).toMatchObject([
      { body: { text: "From the form", attachments: [{ name: "a.txt", size: 3 }] } },
    ]);

    await visit("New message");
    await role("textbox", "To").fill("bob");
    await role("textbox", "Text").fill("Later");
    await page.getByLabel("Send at").fill(new Date(Date.now() + 3 * 86_400_000).toISOString().slice(0, 16));
    await role("button", "Send").click();
    await see(/^scheduled$/);

    await visit("Chat");
    await role("textbox", "Message").fill(HOSTILE);
    await page.keyboard.press("Enter");
    await see("<script>1</script>", page.locator("#messages .bot"));
    await expectTidy();
  });
});
