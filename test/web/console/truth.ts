import { expect, it } from "vitest";
import { makeQaRoom, qaChannel } from "../../../src/testing/index.js";
import { makeEmbedded, TOKEN } from "../../support/embedded.js";
import { HOSTILE, REFUSED, until } from "./world.js";

const THROTTLED = { kind: "rate_limit", certainty: "not_sent", message: "Too Many Requests", retryAfterMs: 600_000 };

export const truth = (world) => {
  // First, because the stalled send has only a few attempts left.
  it("warns, with the cause, of a failing agent, a long 429, a stalled send and expired sends", async () => {
    const { gateway, rooms, say } = world;
    await say("cal", "hello", { account: "unanswered" });
    rooms.throttled.fail({ answer: THROTTLED });
    await gateway.submit({ account: "throttled", to: "ann", text: "first" });
    const { role, see, row } = await world.open("");
    const problem = (text) => role("list", "Problems").getByRole("listitem").filter({ hasText: text });
    await see("Too Many Requests", problem("throttled is rate limited for 10 minutes"));
    await see("The platform is down", problem(/stuck has a send that has not moved for 2\d minutes/));
    await see("503", problem("unanswered has turns that wait for an agent that is down"));
    for (const account of ["throttled", "stuck", "unanswered"]) await see("needs attention", row(account));

    await role("link", "1 expired send").first().click();
    await see("expired", row("bob"));
    await role("link", "Expired 1").waitFor();
  });

  it("signs in, puts the one parked account of 60 first with its cause, and outlives a restart", async () => {
    const room = makeQaRoom();
    room.fail({
      operation: "login",
      times: 1000,
      answer: { ...REFUSED, kind: "auth", message: "The token was revoked" },
    });
    const names = Array.from({ length: 59 }, (_, index) => `a${index}`);
    const accounts = {
      ...Object.fromEntries(names.map((name) => [name, { channel: qaChannel(makeQaRoom()) }])),
      zulu: { channel: qaChannel(room) },
    };
    const embedded = makeEmbedded({ accounts, log: { level: "error" } });
    const gateway = await embedded.open();
    await Promise.all(names.slice(0, 30).map((id) => gateway.admin.pauseAccount({ id })));
    const { page, role, see, row, rows, visit, poll } = await world.open("", { url: gateway.url, token: null });

    expect(await page.locator("form").textContent()).toMatch(/data folder, which data in the config file names/);
    expect(await page.content()).not.toContain(".waybill");
    for (const token of ["wrong", "漢", TOKEN]) {
      await page.getByLabel("Token").fill(token);
      await page.keyboard.press("Enter");
      if (token !== TOKEN) await see("not this gateway's token");
    }
    const first = role("list", "Problems").getByRole("listitem").first();
    await see("Account zulu is parked", first);
    await see("The token was revoked", first);
    await see("waybill doctor", first);
    expect((await first.boundingBox()).y).toBeLessThan(200);
    expect(await page.evaluate(() => [localStorage.length, sessionStorage.length, document.cookie])).toEqual([
      0,
      1,
      "",
    ]);

    await role("link", "29 more like this").click();
    await see("30 accounts, 30 with problems");
    await role("link", "Next").click();
    await rows(5);
    await visit("accounts");
    await page.getByLabel("Name").fill("zul");
    await see("parked", row("zulu"));
    await visit("sends");
    await page.getByLabel("Account").fill("zul");
    await page.locator("datalist option[value=zulu]").waitFor({ state: "attached" });

    await visit(`trace?id=${(await gateway.submit({ account: "zulu", to: "ann", text: "hello" })).id}`);
    await see("Waits for account zulu, which is parked: The token was revoked");

    await gateway.close();
    await poll();
    await see("What is shown may be out of date");
    await embedded.open({
      accounts: { other: { channel: "qa" } },
      http: { port: Number(new URL(gateway.url).port), token: TOKEN },
    });
    await poll();
    await see("Account zulu has work, and is not in the config");
    await role("button", "Sign out").click();
    await page.getByLabel("Token").waitFor();
  });

  it("says what a message waits for, with a link to it", async () => {
    const { gateway, say, admin } = world;
    const [throttled] = (await admin.listIntents({ account: "throttled" })).items;
    const behind = await gateway.submit({ account: "throttled", to: "ann", text: "second" });
    const paused = await gateway.submit({ account: "paused", to: "ann", text: "hello" });
    const [hanging, next] = [await say("hal", "hang"), await say("hal", "and me")];
    const { page, role, see, visit } = await world.open(`trace?id=${paused.id}`);
    const waiting = page.locator(".waiting");
    await see("Waits for account paused to be resumed");
    await role("link", "paused", waiting).click();
    await role("button", "Resume paused").waitFor();

    await visit(`trace?id=${behind.id}`);
    await role("link", throttled.id, waiting).click();
    await see(/Waits for the platform's rate limit to end \(in \d+ min\)/);
    await visit(`trace?id=${next.id}`);
    await role("link", hanging.id, waiting).click();
    await see(/^running$/);
    await role("button", "Cancel").click();
    await role("button", "Cancel 1 event").click();
    await see(/^dropped$/);
  });

  it("shows tool steps, questions and fallbacks in a trace, and bodies only when asked", async () => {
    const { say, admin, rooms, send } = world;
    const event = await say("ray", "refund");
    await until(async () => (await admin.listQuestions()).items).toHaveLength(1);
    const { page, role, see, visit } = await world.open("questions");
    const answers = [];
    page.on("response", (response) => answers.push(response.text().catch(() => "")));
    await role("link", /^Approval/).click();
    await see("Waits for an answer to its question");
    await see("look_up_order");
    const timeline = () => page.locator(".timeline strong").allTextContents();
    expect(await timeline()).toEqual(expect.arrayContaining(["Step started", "Step done", "Asked"]));
    expect(page.url()).toContain(event.id);
    expect((await Promise.all(answers)).join()).not.toMatch(/secret|Refund/);
    await page.getByLabel("Show bodies").check();
    await see("secret result");
    await see(`Refund ${HOSTILE}?`);

    rooms.main.fail({ answer: REFUSED, conversation: "first" });
    const chain = await send("first", "hello", { fallback: [{ account: "other", to: "second" }] });
    await visit(`trace?id=${chain.id}`);
    await see("second on other: delivered");
    await see("Not permitted: The bot may not post here");
    expect(await timeline()).toContain("Fell back");
  });

  it("offers to narrow an id that 16 chats share, and finds a trace that comes later", async () => {
    const { see, poll } = await world.open("trace?id=later");
    await see('has the id "later"');
    await world.say("lee", "hello", { id: "later" });
    await poll();
    await see("Timeline");

    // Each room numbers its messages from 1.
    const names = Array.from({ length: 16 }, (_, index) => `chat${index}`);
    const gateway = await makeEmbedded({
      accounts: Object.fromEntries(names.map((name) => [name, { channel: qaChannel(makeQaRoom()) }])),
    }).open();
    await Promise.all(names.map((account) => gateway.send({ account, to: `to-${account}`, text: "hello" })));
    const many = await world.open("sends", { url: gateway.url });
    await many.rows(16);
    await many.search("1");
    await many.role("link", "Trace the messages with this id").click();
    await many.see("More than 10 messages have this id");
    await many.page.getByLabel("Conversation").fill("to-chat3");
    await until(() => many.page.locator("article").count()).toBe(1);
    await many.role("link", "chat3").waitFor();
  });

  it("says in words why an event got no answer, and marks an unsent answer and a failure notice", async () => {
    const { say, rooms } = world;
    rooms.main.fail({ answer: REFUSED, conversation: "una" });
    await say("una", "hello");
    await say("gus", "hello", { conversation: "group" });
    await say("fay", "fail");
    const { page, see, row, visit } = await world.open("inbound?account=main");
    await see("answer failed", row("una"));
    await see("The answer has not arrived: The bot may not post here", row("una"));
    await see("The sender is not allowed here", row("group"));
    expect(await page.locator("main").textContent()).not.toContain("sender_not_allowed");
    await visit("sends?to=fay");
    await see("failure notice", row("fay"));
  });

  it("says that a send held by a change of bot was never sent, and offers only what fits that", async () => {
    const { role, see, row, dialog, confirm } = await world.open("sends?status=held&account=renamed");
    await see("never sent", row("ann"));
    expect(await row("ann").getByRole("button").allTextContents()).toEqual(["Send", "Cancel"]);
    await role("button", "Send", row("ann")).click();
    expect(await dialog.textContent()).not.toContain("twice");
    await confirm("Send 1 send");
    await until(() => world.rooms.renamed.texts("ann")).toEqual(["for the old bot"]);
  });

  it("finds a conversation from the search box, and shows both directions in order", async () => {
    await world.say("Vera Lund", "one");
    await until(() => world.rooms.main.texts("Vera Lund")).toHaveLength(1);
    await world.send("Vera Lund", "two");
    const { page, role, see, search } = await world.open("");
    await see("Traffic");
    await search("lund");
    await role("link", "Vera Lund").click();
    await page.getByLabel("Show bodies").check();
    await until(() => page.locator(".message .text").allTextContents()).toEqual(["one", "Re: one", "two"]);
  });
};
