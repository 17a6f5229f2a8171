import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { setTimeout } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { SignJWT } from "jose";
import { describe, expect, it, onTestFinished } from "vitest";
import { accessibilityFindings, hasBrowser, openPage } from "../support/browser.js";
import { makeEmbedded } from "../support/embedded.js";
import { eventually } from "../support/gatewayProcess.js";

const PHONE = { width: 390, height: 700 };
const SECRET = "the-secret-that-the-site-signs-with";
const HOSTILE = `<img src=x onerror="document.title='run'"><script>1</script>`;
const DOT = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAQAAAC1HAwCAAAAC0lEQVR42mNkYAAAAAYAAjCB0C8AAAAASUVORK5CYII=",
  "base64",
);

const tokenFor = (sub) =>
  new SignJWT({ sub }).setProtectedHeader({ alg: "HS256" }).setExpirationTime("1h").sign(Buffer.from(SECRET));

/** A shop on an origin of its own, whose page has the one script tag, for the signed visitor `ann`. */
const openShop = async ({ agent = ({ text }) => `Got ${text}`, account, viewport } = {}) => {
  let html = "";
  const shop = createServer((_, response) => response.setHeader("content-type", "text/html").end(html));
  await once(shop.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void shop.close());
  const origin = `http://127.0.0.1:${shop.address().port}`;
  const turns = [];
  const main = (turn) => turns.push(turn) && agent(turn);
  const site = { channel: "web", dm: "open", origins: [origin], secret: SECRET, anonymous: true, ...account };
  const gateway = await makeEmbedded({ accounts: { site }, agents: { main } }).open();
  html = `<!doctype html><html lang="en"><title>Shop</title><main><h1>Shop</h1></main>
    <script src="${gateway.url}/widget.js" data-account="site" data-token="${await tokenFor("ann")}"></script>`;
  const { page, errors } = await openPage(origin, { viewport });
  const button = (name) => page.getByRole("button", { name, exact: typeof name === "string" });
  const box = page.getByRole("textbox", { name: "Message" });
  const log = page.getByRole("log");
  return {
    ...{ gateway, turns, page, errors, button, box, log },
    open: () => button(/^Open the chat/).click(),
    see: (text) => page.getByText(text).first().waitFor(),
    say: (text) => box.fill(text).then(() => box.press("Enter")),
    send: (content) => gateway.request("/v1/messages?wait=true", { account: "site", to: "ann", ...content }),
  };
};

it("the widget is under 60 kB gzipped", () => {
  expect(gzipSync(readFileSync(new URL("../../dist/web/widget.js", import.meta.url))).length).toBeLessThan(60_000);
});

describe.runIf(hasBrowser)("the web chat", () => {
  it("renders Markdown, cards, forms and files as text that stays text, by keyboard on a phone", async () => {
    const shop = await openShop({ viewport: PHONE, agent: () => "NO_REPLY" });
    const { page, button, box, log, see, send, turns } = shop;
    await page.keyboard.press("Tab");
    await page.keyboard.press("Enter");
    await box.waitFor();
    await page.keyboard.type("one");
    await page.keyboard.press("Shift+Enter");
    await page.keyboard.type(HOSTILE);
    await page.keyboard.press("Enter");
    await eventually(() => turns[0]?.text === `one\n${HOSTILE}`);

    await send({
      text: `~~$100~~ $80 [shop](https://shop.example/a) [bad](javascript:alert(1))\n\n|a|b|\n|-|-|\n|1|2|`,
    });
    await see("$80");
    expect(await log.locator("s").textContent()).toBe("$100");
    expect(await log.locator("a").evaluateAll((links) => links.map(({ href }) => href))).toEqual([
      "https://shop.example/a",
    ]);
    expect(await log.locator("td").allTextContents()).toEqual(["1", "2"]);

    const buttons = [{ label: "Refund it", value: "refund:1042" }];
    await send({ card: { title: HOSTILE, fields: [{ label: HOSTILE, value: HOSTILE }], color: "info", buttons } });
    await button("Refund it").dblclick();
    await see("✓ Refund it");

    const fields = [
      { id: "count", label: "How many", type: "number", max: 5 },
      { id: "size", label: "Size", options: [{ label: "Small" }, { label: "Large", value: "L" }] },
    ];
    await send({ text: "Order", form: { title: "New order", fields } });
    await button("New order").press("Enter");
    await page.getByLabel("How many").fill("2");
    await page.getByLabel("Size").selectOption("Large");
    expect(await accessibilityFindings(page)).toEqual([]);
    await page.getByLabel("How many").press("Enter");
    await see("✓ New order");

    await page
      .locator("input[type=file]")
      .setInputFiles({ name: `${HOSTILE}.png`, mimeType: "image/png", buffer: DOT });
    await button("Send").click();
    await log.getByRole("img", { name: `${HOSTILE}.png` }).waitFor();
    await eventually(() => turns.length === 4);
    expect(
      turns.slice(1).map(({ choice, submission, media }) => choice?.value ?? submission?.values ?? media[0].size),
    ).toEqual(["refund:1042", { count: 2, size: "L" }, DOT.length]);
    expect([await log.locator("img, script").count(), await page.title(), shop.errors]).toEqual([1, "Shop", []]);
    await page.keyboard.press("Escape");
    await eventually(() => button(/^Open the chat/).evaluate((element) => element.matches(":focus")));
  });

  it("keeps the scroll position, the selection and every click while an answer streams", async () => {
    let streaming = true;
    onTestFinished(() => {
      streaming = false;
    });
    let sawTyping = false;
    async function* stream() {
      await eventually(() => sawTyping);
      for (let line = 0; streaming; line++) yield await setTimeout(40, `Line ${line}\n\n`);
    }
    const { page, open, say, see, send, log, button } = await openShop({
      agent: ({ text }) => (text === "stream" ? stream() : "NO_REPLY"),
    });
    for (let index = 0; index < 52; index++) await send({ text: `Old ${index}.` });
    await open();
    await say("stream");
    await see("Typing…");
    sawTyping = true;
    await see("Line 3");
    const distanceFromEnd = () =>
      log.evaluate((element) => element.scrollHeight - element.clientHeight - element.scrollTop);
    await eventually(async () => (await distanceFromEnd()) < 3);
    const grows = async () => {
      const before = await log.locator("p").count();
      await eventually(async () => (await log.locator("p").count()) > before);
    };

    // A press that lasts through an update ends on the same element, and on the same place in the list.
    const last = await page.getByText("Line 3", { exact: true }).elementHandle();
    await log.hover();
    await page.mouse.down();
    const pressedAt = await log.evaluate(({ scrollTop }) => scrollTop);
    await grows();
    expect(await log.evaluate(({ scrollTop }) => scrollTop)).toBe(pressedAt);
    await page.mouse.up();
    expect(await last.evaluate(({ isConnected }) => isConnected)).toBe(true);

    await page.getByText("Old 10.").click({ clickCount: 3 });
    const readingAt = await log.evaluate(({ scrollTop }) => scrollTop);
    await grows();
    expect(await log.evaluate(({ scrollTop }) => scrollTop)).toBe(readingAt);
    expect(await page.evaluate(() => getSelection().toString())).toContain("Old 10.");

    expect(await page.getByText("Old 0.").count()).toBe(0);
    await button("Show earlier messages").click();
    await see("Old 0.");
  });

  it("sends once across a lost answer and a reload, and keeps what it refuses", async () => {
    const shop = await openShop({ account: { maxMessageLength: 20, maxFileBytes: 10 } });
    const { gateway, page, open, say, see, send, box, button, turns } = shop;
    await open();
    await page.route("**/hooks/site", async (route) => {
      if (route.request().method() !== "POST") return route.continue();
      await route.fetch();
      await route.abort();
    });
    // This is how Safari reports the Enter that picks a word in an input method.
    await box.fill("unfinished");
    await box.dispatchEvent("keydown", { key: "Enter", keyCode: 229 });
    await say("first");
    await see("will be sent when it can be");
    await say("second");
    await page.unrouteAll({ behavior: "ignoreErrors" });
    await page.reload();
    await open();
    await see("Got second");
    expect(turns.map(({ text }) => text)).toEqual(["first", "second"]);

    await say("x".repeat(21));
    await see("The limit is 20.");
    await box.fill("short");
    await page.locator("input[type=file]").setInputFiles({ name: "dot.png", mimeType: "image/png", buffer: DOT });
    await button("Send").click();
    await see("dot.png is 68 bytes. The limit is 10 bytes.");
    await send({ text: "An update does not clear it" });
    await see("An update does not clear it");
    expect([await box.inputValue(), await page.getByRole("alert").count()]).toEqual(["short", 1]);

    await button("Remove dot.png").click();
    await gateway.request("/v1/accounts/site/pause", {});
    await button("Send").click();
    await see("This chat is paused");
    await gateway.request("/v1/accounts/site/resume", {});
    await see("Got short");
    await button("Close the chat").click();
    await send({ text: "While you were away" });
    await button("Open the chat, 1 unread").waitFor();

    await page.evaluate(() => delete document.querySelector("script[data-token]").dataset.token);
    await button("Open the chat").click();
    await say("anonymous");
    await see("Got anonymous");
    expect([await page.getByText("Got first").count(), turns.at(-1).sender.id]).toEqual([
      0,
      expect.stringMatching(/^anon-/),
    ]);
  });

  it("the local chat shows streaming, an approval and a card when there is no config", async () => {
    const { demoAgent } = await import("../../src/layers/agents/demo.js");
    const gateway = await makeEmbedded({ accounts: undefined, agents: { main: demoAgent } }).open();
    const { page, errors } = await openPage(`${gateway.url}/chat#key=a-token-for-tests`, { viewport: PHONE });
    await page.getByRole("textbox").fill("hello");
    await page.keyboard.press("Enter");
    await page.getByRole("button", { name: "Take the tour" }).click();
    await page.locator(".message[aria-busy=true]").waitFor();
    await page.getByText("Order 1042", { exact: true }).waitFor();
    await page.getByRole("button", { name: /Approve/ }).click();
    await page.getByText("waybill init").waitFor();
    expect([await accessibilityFindings(page), errors]).toEqual([[], []]);
  });
});
