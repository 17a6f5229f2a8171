import { expect, it } from "vitest";
import { hasBrowser, openPage } from "../support/browser.js";
import { makeInstallation } from "../support/gatewayProcess.js";

it.runIf(hasBrowser)("the chat page answers, keeps text as text, and says when the gateway is gone", async () => {
  const { start, configure } = makeInstallation();
  const gateway = await start();
  const { page, errors } = await openPage(gateway.chat);
  const type = async (text) => {
    await page.getByRole("textbox").fill(text);
    await page.keyboard.press("Enter");
  };
  const shows = (selector) => expect.poll(() => page.locator(selector).allTextContents(), { timeout: 20_000 });
  const markup = "<b>bold</b> & <img src=/none>";
  await type(markup);
  await shows(".message > p").toEqual([markup, markup]);
  expect(await page.locator(".message b, .message img").count()).toBe(0);

  const buttons = [{ label: "Yes", value: "chosen" }];
  await gateway.request("/v1/messages", { account: "local", to: "you", text: "Sure?", buttons });
  await page.getByRole("button", { name: "Yes" }).click();
  await shows(".bot > p").toEqual([markup, "Sure?", "✓ Yes", "chosen"]);
  expect(errors).toEqual([]);

  await gateway.kill();
  await type("kept");
  await shows(".status").toEqual(["The chat cannot be reached."]);
  await shows(".unsent > p:first-child").toEqual(["kept"]);

  configure({ http: { port: new URL(gateway.url).port } });
  const next = await start();
  await shows(".status").toEqual([expect.stringContaining("Open the chat address")]);
  await page.goto(next.chat);
  await shows(".bot > p").toEqual([markup, "Sure?", "✓ Yes", "chosen", "kept"]);
});
