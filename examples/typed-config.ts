// Each account's keys are typed by its channel, so these mistakes do not compile.
import type { AccountInput, GatewayOptions } from "waybill";

export const options = {
  accounts: {
    support: { channel: "telegram", token: process.env.TELEGRAM_BOT_TOKEN, dm: "open" },
    ops: { channel: "irc", host: "irc.libera.chat", nick: "waybill", channels: ["#ops"] },
    local: { channel: "qa" },
    parlor: { channel: "./custom-channel/channel.js", anyKey: "is for that channel to check" },
  },
} satisfies GatewayOptions;

export const mistakes: ReadonlyArray<AccountInput> = [
  // @ts-expect-error There is no such channel.
  { channel: "telegarm", token: "1:a" },
  // @ts-expect-error The token is missing.
  { channel: "telegram" },
  // @ts-expect-error This key is Slack's.
  { channel: "telegram", token: "1:a", appToken: "xapp-1" },
  // @ts-expect-error This key is misspelt.
  { channel: "zalo-personal", alowFrom: ["1"] },
];
