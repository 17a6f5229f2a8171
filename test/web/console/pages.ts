import { expect, it } from "vitest";
import { accessibilityFindings } from "../../support/browser.js";
import { HOSTILE, PHONE, REFUSED, until } from "./world.js";

/** What can be pressed and is under 44 px. A checkbox counts with its label, and a link within a sentence is exempt. */
const smallTargets = (page) =>
  page.evaluate(() =>
    [...document.querySelectorAll("a[href], button, select, textarea, input")]
      .filter((element) => !element.matches("p a, dd li a, .pinned small a"))
      .map((element) => element.closest("label") ?? element)
      .filter((element) => {
        const { width, height } = element.getBoundingClientRect();
        return width > 0 && Math.min(width, height) < 43.5;
      })
      .map(({ outerHTML }) => outerHTML.slice(0, 120)),
  );

export const pages = (world) => {
  it("every page passes axe, fits a phone, has large targets, and shows hostile text as text", async () => {
    const { say, rooms, send, admin, past } = world;
    const who = `${HOSTILE}${"w".repeat(90)}`;
    const event = await say(who, HOSTILE, { id: HOSTILE });
    await say(`${HOSTILE} 3`, "refund");
    await say(HOSTILE, "let me in", { account: "guarded" });
    await say(`${HOSTILE} 2`, "human");
    await until(() => rooms.main.texts(who)).toHaveLength(1);
    rooms.main.fail({ answer: { ...REFUSED, message: HOSTILE }, conversation: who });
    await send(who, "", { card: { title: HOSTILE, buttons: [{ label: HOSTILE, url: "https://example.org/" }] } });
    await send("ann", "hello", { account: "other" });
    await admin.createKey({ name: HOSTILE.slice(0, 90), accounts: ["main"], scopes: ["read"] });
    await admin.listIntents({ to: "damaged" });
    const to = encodeURIComponent(who);
    const { page, role, see, visit } = await world.open("", PHONE);
    const main = page.locator("main");
    for (const [hash, text] of [
      ["", "Last receive"],
      [`sends?to=${to}`, HOSTILE],
      [`inbound?to=${to}`, HOSTILE],
      [`trace?id=${event.id}`, HOSTILE],
      ["conversations?search=img", HOSTILE],
      [`conversation?account=main&to=${to}`, "Not permitted"],
      ["questions", `${HOSTILE} 2`],
      ["pairing", HOSTILE],
      ["accounts", "with problems. Those"],
      ["account?id=throttled", "Guarantee"],
      ["account", "Settings"],
      ["keys", "<script>"],
      ["callbacks", "message.sent"],
      ["quarantine", past.damaged.id],
      ["new", "Send at"],
      ["chat?account=guarded", "Write a message"],
    ]) {
      await visit(hash);
      await main.getByText(text).first().waitFor({ state: "attached" });
      if (await page.getByLabel("Show bodies").count()) {
        await page.getByLabel("Show bodies").check();
        await main.locator(".body, .text").first().waitFor();
      }
      expect.soft(await page.locator("main img, body script, a[href]:not([href^='#/'])").count(), hash).toBe(0);
      expect.soft(await page.evaluate(() => document.documentElement.scrollWidth), hash).toBe(390);
      expect.soft(await smallTargets(page), hash).toEqual([]);
      expect.soft(await accessibilityFindings(page), hash).toEqual([]);
    }
    await role("button", "Menu").tap();
    expect(await smallTargets(page)).toEqual([]);
    await role("link", /^Pairing/).tap();
    await role("button", "Approve").first().tap();
    expect(await accessibilityFindings(page)).toEqual([]);

    await page.setViewportSize({ width: 1280, height: 800 });
    await visit("");
    await see(/^Median \d/);
    await role("img", /^Throughput/).press("ArrowLeft");
    await see(/\d\d:\d\d:00$/, page.locator(".legend"));
    expect(await accessibilityFindings(page)).toEqual([]);
    const entrance = await world.open("", { ...PHONE, token: null });
    await entrance.see("Sign in to Waybill");
    expect(await accessibilityFindings(entrance.page)).toEqual([]);
  }, 180_000);

  it("pairs, releases a hand-off, retries a turn, and deals with callbacks and the quarantine", async () => {
    const { say, admin, rooms, past } = world;
    await say("sam", "let me in", { account: "guarded" });
    await say("hank", "human");
    await say("flo", "fail");
    await world.send("ann", "hello", { account: "other" });
    await admin.listIntents({ to: "damaged" });
    const { page, role, see, row, visit, confirm } = await world.open("pairing?search=sam");
    await role("button", "Approve").click();
    await confirm(/^Approve/);
    await see("sam is paired.");
    await role("button", "Revoke").click();
    await confirm("Revoke the pairing");
    await see("sam is no longer paired.");

    await visit("questions");
    await role("button", "Release", row("hank")).click();
    await confirm("Release the hand-off");
    await see("back with its agent");
    await say("hank", "hello");
    await until(() => rooms.main.texts("hank").at(-1)).toBe("Re: hello");

    await visit("inbound?status=failed&to=flo");
    await role("button", "Retry", row("flo")).click();
    await see("1 event retried.");

    await visit("callbacks");
    await see("503", row("billing"));
    await role("button", "Replay").click();
    await confirm("Post them now");
    await see("The callbacks of billing are queued.");

    await visit("quarantine");
    await role("button", "Discard", row(past.damaged.id)).click();
    await confirm("Delete the row");
    await see("The row is deleted.");
    expect((await admin.listQuarantined()).items).toEqual([]);
    await visit("nowhere");
    await page.getByText("There is no such page.").waitFor();
  });

  it("adds and removes an account, and makes a key that sees and offers only what it may", async () => {
    const { page, role, see, row, visit, confirm } = await world.open("account");
    await page.getByLabel("Name").fill("added");
    await page.getByLabel("Channel").fill("qa");
    await page.getByLabel("Settings").fill("{dm: open}");
    await role("button", "Add the account").click();
    await see("The settings are not JSON");
    await page.getByLabel("Settings").fill('{"dm": "open"}');
    await role("button", "Add the account").click();
    await see("Account added");
    await role("button", "Remove").click();
    await confirm("Remove added");
    await see("added is removed.");

    await world.failed("theirs", { account: "other" });
    await visit("keys");
    await role("textbox", "Name").fill("viewer");
    await role("textbox", "Accounts").fill("other");
    await role("checkbox", /^read/).check();
    await role("button", "Make the key").click();
    const viewer = await world.open("sends?status=failed", { token: await page.locator(".secret").textContent() });
    await viewer.row("theirs").waitFor();
    expect(await viewer.page.locator("tbody").textContent()).not.toContain("main");
    expect(await viewer.page.locator("main").locator("button:not(.behind), [type=checkbox]").count()).toBe(0);
    expect(await viewer.role("navigation", "Console").textContent()).not.toMatch(/API keys|Callbacks|New message|Chat/);
    await viewer.visit("keys");
    await viewer.see("This page needs the gateway's own token.");
    await viewer.visit("account?id=main");
    await viewer.see(/no account "main"/i);

    const { key } = await world.admin.createKey({ name: "sender", accounts: ["other"], scopes: ["send"] });
    const sender = await world.open("", { token: key });
    await sender.page.getByLabel("Account").selectOption("other");
    await sender.role("textbox", "To").fill("by key");
    await sender.role("textbox", "Text").fill("hello");
    await sender.role("button", "Send").click();
    await sender.see("The message is accepted");

    await role("button", "Revoke", row("viewer")).click();
    await confirm("Revoke the key");
    await viewer.see("Sign in to Waybill");
  });
};
