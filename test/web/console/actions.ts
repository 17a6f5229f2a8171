import { expect, it } from "vitest";
import { DAY, PHONE, until } from "./world.js";

const times = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));
const localTime = (at) => new Date(at - new Date(at).getTimezoneOffset() * 60_000).toISOString().slice(0, 16);

const centreOf = async (locator) => {
  const { x, y, width, height } = await locator.boundingBox();
  return [x + width / 2, y + height / 2];
};

export const actions = (world) => {
  const countOf = async (filter) => (await world.admin.listIntents({ ...filter, limit: 500 })).items.length;

  for (const [device, options, press] of [
    ["phone", PHONE, "tap"],
    ["desktop", {}, "click"],
  ]) {
    it(`on a ${device}, a bulk action takes a filter that was only typed, and only the records that it counted`, async () => {
      const { failed, gateway } = world;
      const later = (to, account = "main") => gateway.submit({ account, to, text: "later", sendAt: Date.now() + DAY });
      await times(15, () => failed(device));
      await times(6, (index) => failed(`not ${device}`, { account: index % 2 ? "main" : "other" }));
      await Promise.all([later(device), later(device), later(`not ${device}`, "other")]);
      const { page, role, see, dialog, visit } = await world.open("sends?status=failed", options);
      await page.getByLabel("Conversation").fill(device);
      await role("button", "Retry all")[press]();
      await see(`Retry 15 failed sends of any account in “${device}”?`, dialog);
      await failed(device);
      await role("button", "Retry 15 sends")[press]();
      await see("15 sends retried.");
      expect([
        await countOf({ status: "failed", to: device }),
        await countOf({ status: "failed", to: `not ${device}` }),
      ]).toEqual([1, 6]);

      await visit("sends?status=scheduled");
      await role("button", "Cancel all").waitFor();
      await page.getByLabel("Conversation").fill(device);
      await role("button", "Cancel all")[press]();
      await role("button", "Cancel 2 sends")[press]();
      await see("2 sends cancelled.");
      expect(await countOf({ status: "scheduled", to: `not ${device}` })).toBe(1);
    });
  }

  it("pages, acts on chosen rows and more than one request's worth, and says when the outcome is unknown", async () => {
    const { failed, admin } = world;
    await times(205, () => failed("many"));
    const { page, role, see, rows, confirm, loseAnswer, visit } = await world.open("sends?status=failed&to=many");
    const ids = () => page.locator("tbody code").allTextContents();
    await rows(25);
    const first = await ids();
    await role("link", "Older").click();
    await see("Page 2");
    await rows(25);
    const second = await ids();
    expect([...first, ...second]).toEqual(
      (await admin.listIntents({ status: "failed", to: "many" })).items.map(({ id }) => id),
    );
    for (const id of second.slice(0, 2)) await page.getByLabel(`Select ${id}`).check();
    await role("button", "Retry (2)").click();
    await confirm("Retry 2 sends");
    await see("2 sends retried.");
    await role("button", "Retry all").click();
    await role("button", "Retry 203 sends").waitFor();
    await page.keyboard.press("Escape");
    expect(await countOf({ status: "failed", to: "many" })).toBe(203);
    await role("button", "Retry all").click();
    await confirm("Retry 203 sends");
    await see("203 sends retried.");
    await see("No sends match.");

    await times(3, () => failed("lost"));
    await visit("sends?status=failed&to=lost");
    await rows(3);
    await loseAnswer("intents/retry");
    await role("button", "Retry all").click();
    await confirm("Retry 3 sends");
    await see("Outcome unknown. The gateway cannot be reached. 3 sends may have been retried.");
    expect(await page.locator(".toasts").textContent()).not.toContain("0 sends");
    expect(await countOf({ status: "failed", to: "lost" })).toBe(0);
  });

  it("keeps rows still under the pointer, and acts once on a double click", async () => {
    const { failed, say, admin, statusOf } = world;
    const aimedAt = await failed("still");
    const { page, role, see, row, rows, visit, poll } = await world.open("sends?status=failed&to=still");
    await role("button", "Retry", row(aimedAt.id)).hover();
    const newer = await failed("still");
    await poll();
    await role("button", "Show changes").waitFor();
    await page.mouse.down();
    await page.mouse.up();
    await see("1 send retried.");
    await until(() => statusOf(aimedAt)).toBe("sent");
    expect(await statusOf(newer)).toBe("failed");
    await page.mouse.move(0, 0);
    await poll();
    await row(newer.id).waitFor();

    for (const sender of ["pat", "quinn"]) await say(sender, "let me in", { account: "guarded" });
    await visit("pairing");
    await role("button", "Refuse", row("quinn")).waitFor();
    const spot = await centreOf(role("button", "Refuse", row("quinn")));
    await page.mouse.move(...spot);
    await say("rae", "let me in", { account: "guarded" });
    await poll();
    await role("button", "Show changes").waitFor();
    await page.mouse.dblclick(...spot, { delay: 40 });
    await page.locator("tr.gone").waitFor();
    await page.mouse.click(...spot);
    await role("button", "Show changes").click();
    await row("rae").waitFor();
    await rows(2);
    expect((await admin.listPairings()).items.map(({ sender }) => sender).sort()).toEqual(["pat", "rae"]);

    await role("button", "Refuse", row("pat")).hover();
    const { code } = (await admin.listPairings()).items.find(({ sender }) => sender === "pat");
    await admin.approvePairing({ code });
    await role("button", "Refuse", row("pat")).click();
    await see("is no longer open, and was left alone");
    expect((await admin.listPairings({ status: "approved" })).items).toMatchObject([{ code }]);
  });

  it("asks before anything that could duplicate, also after a cancellation, and keeps a schedule", async () => {
    const { held, gateway, statusOf, rooms } = world;
    const [marked, resent, cancelled] = [await held("doubt"), await held("doubt"), await held("doubt")];
    const scheduled = await gateway.submit({
      account: "main",
      to: "doubt",
      text: "next week",
      sendAt: Date.now() + 7 * DAY,
    });
    const { role, see, row, dialog, confirm } = await world.open("sends?to=doubt");
    const press = (label, { id }) => role("button", label, row(id)).click();
    await press("Mark sent", marked);
    await confirm("Mark 1 send as sent");
    await press("Resend", resent);
    await see("It may have arrived already, and would then be seen twice.", dialog);
    await confirm("Resend 1 send");

    await press("Cancel", cancelled);
    expect(await dialog.getByRole("button").allTextContents()).toEqual(["Go back", "Cancel 1 send"]);
    await confirm("Cancel 1 send");
    await press("Retry", cancelled);
    await see("It may have arrived already, and would then be seen twice.", dialog);
    await confirm("Go back");

    await press("Cancel", scheduled);
    await confirm("Cancel 1 send");
    await press("Retry", scheduled);
    await see("It will be scheduled again, for", dialog);
    await confirm("Retry 1 send");
    await see(/^scheduled$/, row(scheduled.id));
    expect((await gateway.intent(scheduled.id)).sendAt).toBe(scheduled.sendAt);
    expect(await Promise.all([marked, resent, cancelled].map(statusOf))).toEqual(["sent", "sent", "cancelled"]);
    expect(rooms.main.texts("doubt")).toEqual(["hello"]);
  });

  it("works by keyboard, keeps the focus after an action, and closes a dialog on Back", async () => {
    const { failed, held, statusOf } = world;
    const [doubted, send] = [await held("keys"), await failed("keys")];
    const { page, role, see, row, rows, dialog, visit, poll } = await world.open("");
    const focused = () =>
      page.evaluate(() => `${document.activeElement.tagName} ${document.activeElement.textContent}`);
    await see("Traffic");
    await visit("sends?status=failed&to=keys");
    await rows(1);
    for (let tabs = 0; tabs < 30 && (await focused()) !== "BUTTON Retry"; tabs++) await page.keyboard.press("Tab");
    await page.keyboard.press("Enter");
    await page.locator("tr.gone").waitFor();
    expect(await focused()).toBe("BUTTON Retry");
    await until(() => statusOf(send)).toBe("sent");
    await role("button", "Show changes").press("Enter");
    await until(focused).toBe("H1 Sends");

    await visit("sends?status=held&to=keys");
    await role("button", "Resend", row(doubted.id)).press("Enter");
    await until(focused).toBe("BUTTON Go back");
    await page.keyboard.press("Escape");
    await until(focused).toBe("BUTTON Resend");
    await poll();
    await page.keyboard.press("Enter");
    await dialog.waitFor();
    await page.goBack();
    await dialog.waitFor({ state: "detached" });
    expect((await world.gateway.intent(doubted.id)).held).toBe(true);
  });

  it("keeps a draft, refuses a time that has passed, and sends once across a lost answer", async () => {
    const { page, role, see, visit, loseAnswer, confirm, dialog } = await world.open("new", PHONE);
    const sendsTo = async (to) => (await world.admin.listIntents({ to, bodies: true })).items;
    await page.getByLabel("Account").selectOption("main");
    await see("Any name. The Chat page shows");
    await role("textbox", "To").fill("form");
    await role("textbox", "Text").fill("From the form");
    await page.reload();
    await page.getByLabel("Files").setInputFiles({ name: "a.txt", mimeType: "text/plain", buffer: Buffer.from("abc") });
    await page.getByLabel("Send at").fill(localTime(Date.now() - 11 * 3_600_000));

    await visit("accounts?search=other");
    await role("button", "Pause other").tap();
    await confirm("Pause other");
    await role("button", "Resume other").tap();
    await see("other is resumed.");
    await visit("new");
    const submit = page.locator("button[type=submit]");
    await submit.scrollIntoViewIfNeeded();
    const [toast, button] = [await page.locator(".toasts").boundingBox(), await submit.boundingBox()];
    expect(toast.y + toast.height).toBeLessThan(button.y);
    await submit.click();
    await see("That time has passed");
    expect(await sendsTo("form")).toEqual([]);

    await page.getByLabel("Send at").fill("");
    await loseAnswer("messages");
    await submit.click();
    await see("Outcome unknown");
    await role("textbox", "Text").fill("Changed");
    await submit.click();
    await see("The earlier one may have arrived already", dialog);
    await confirm("Go back");
    await role("textbox", "Text").fill("From the form");
    await submit.click();
    await see(/^sent$/);
    expect(await sendsTo("form")).toMatchObject([
      { body: { text: "From the form", attachments: [{ name: "a.txt", size: 3 }] } },
    ]);

    await visit("new?account=main&to=soon");
    await role("textbox", "Text").fill("Later");
    await page.getByLabel("Send at").fill(localTime(Date.now() + 3 * DAY));
    await role("button", "Schedule").dblclick();
    await see(/^scheduled$/);
    expect(await sendsTo("soon")).toHaveLength(1);
  });

  it("in Chat, a double click and a lost answer each make one turn, and an unknown account opens no other", async () => {
    const { page, role, see, visit } = await world.open("chat?account=mian");
    await see(/no account "mian"/i);
    expect(await role("textbox", "Message").count()).toBe(0);
    await world.send("you", "Choose", { buttons: [{ label: "Yes", value: "yes" }] });
    await visit("chat?account=main");
    await role("button", "Yes").dblclick();
    await see("Re: yes");
    let isLost = false;
    await page.route("**/hooks/main*", async (route) => {
      if (isLost || route.request().method() !== "POST") return route.fallback();
      isLost = true;
      await route.fetch();
      await route.abort();
    });
    const again = page.waitForResponse((response) => response.request().method() === "POST");
    await role("textbox", "Message").pressSequentially("a/b\n");
    await again;
    await see("Re: a/b");
    expect(world.rooms.main.texts("you")).toEqual(["Choose", "Re: yes", "Re: a/b"]);
  });
};
