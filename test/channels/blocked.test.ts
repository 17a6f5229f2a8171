import { expect, it } from "vitest";
import { classify as discord } from "../../src/channels/discord/errors.js";
import { classify as feishu } from "../../src/channels/feishu/errors.js";
import { classify as teams } from "../../src/channels/msteams/errors.js";
import { classify as telegram } from "../../src/channels/telegram/errors.js";
import { classify as whatsapp } from "../../src/channels/whatsapp/cloud/errors.js";

const forbidden = (description) => ({ ok: false, error_code: 403, description });

it.each([
  ["Telegram", telegram, forbidden("Forbidden: bot was blocked by the user"), forbidden("Forbidden: bot was kicked")],
  ["Discord", discord, { code: 50007, message: "no" }, { code: 50013, message: "no" }],
  ["WhatsApp", whatsapp, { error: { code: 131050 } }, { error: { code: 131031 } }],
  ["Teams", teams, { error: { code: "ConversationBlockedByUser" } }, { error: { code: "BotDisabledByAdmin" } }],
  ["Feishu", feishu, { code: 230053 }, { code: 230002 }],
])("%s tells one person's block from a refusal that an operator must mend", (_, classify, ...answers) => {
  const failures = answers.map((json) => classify({ status: 403, json, headers: {} }));
  expect(failures.map(({ kind, blocked }) => [kind, blocked])).toEqual([
    ["permission", true],
    ["permission", undefined],
  ]);
});
