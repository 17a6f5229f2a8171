// For platforms that take a reaction by its short name. Slack and Mattermost use the same names.
import * as Effect from "effect/Effect";
import { type DeliveryError, notSent } from "../domain/message/Failure.js";

const COMMON = `👍 +1, 👎 -1, 👌 ok_hand, 👏 clap, 🙏 pray, 🙌 raised_hands, 👋 wave, 💪 muscle, 🤝 handshake, 👀 eyes,
  😀 grinning, 😄 smile, 😁 grin, 😆 laughing, 😂 joy, 😅 sweat_smile, 🙂 slightly_smiling_face, 😊 blush, 😉 wink,
  😍 heart_eyes, 😎 sunglasses, 🤔 thinking_face, 😕 confused, 😮 open_mouth, 😱 scream, 😢 cry, 😭 sob, 😠 angry,
  😡 rage, 🤷 shrug, ❤️ heart, 💔 broken_heart, 💯 100, 🔥 fire, 🎉 tada, ✨ sparkles, ⭐ star, ⚡ zap, 🚀 rocket,
  🏆 trophy, 💡 bulb, 🧠 brain, 🤖 robot_face, 🐛 bug, 📝 memo, 📌 pushpin, 🔍 mag, 🔒 lock, 🔔 bell, 🔧 wrench,
  💬 speech_balloon, ⏳ hourglass_flowing_sand, ⌛ hourglass, 🔄 arrows_counterclockwise, ✅ white_check_mark,
  ✔️ heavy_check_mark, ❌ x, ➕ heavy_plus_sign, ❓ question, ❗ exclamation, ⚠️ warning, 🚨 rotating_light,
  🚫 no_entry_sign, 🔴 red_circle, 🟡 large_yellow_circle, 🟢 large_green_circle`
  .split(/,\s+/)
  .map((pair) => pair.split(" "));

/** Removes skin tones and the variation selector. */
export const bareEmoji = (emoji: string): string => emoji.replace(/\ufe0f|\p{Emoji_Modifier}/gu, "");

const NAMES = new Map(COMMON.map(([emoji = "", name]) => [bareEmoji(emoji), name]));
const EMOJI = new Map(COMMON.map(([emoji, name]) => [name, emoji]));

const SKIN_TONES = ["🏻", "🏼", "🏽", "🏾", "🏿"];

/** What each platform adds to a name for each skin tone, from the lightest. */
const TONE_SUFFIXES = {
  slack: [2, 3, 4, 5, 6].map((tone) => `::skin-tone-${tone}`),
  mattermost: ["light", "medium_light", "medium", "medium_dark", "dark"].map((tone) => `_${tone}_skin_tone`),
};

/** The short name of an emoji. A name, with or without colons, passes unchanged, which allows custom emoji. */
export const emojiName = (
  emoji: string,
  platform: keyof typeof TONE_SUFFIXES = "slack",
): Effect.Effect<string, DeliveryError> => {
  const known = NAMES.get(bareEmoji(emoji));
  const suffix = TONE_SUFFIXES[platform][SKIN_TONES.findIndex((tone) => emoji.includes(tone))] ?? "";
  const name = known === undefined ? /^:?([\w+'-]+(?:::skin-tone-\d)?):?$/.exec(emoji)?.[1] : known + suffix;
  return name === undefined
    ? notSent("invalid_payload", "Waybill has no name for this emoji: give its name instead, such as :tada:")
    : Effect.succeed(name);
};

const TONE_SUFFIX = /(::skin-tone-[2-6]|_(medium_light|medium_dark|light|medium|dark)_skin_tone)$/;

/** The emoji of a short name, or else the name between colons. */
export const emojiNamed = (name: string): string => {
  const [suffix = ""] = TONE_SUFFIX.exec(name) ?? [];
  const emoji = EMOJI.get(name.slice(0, name.length - suffix.length));
  const tone = Math.max(TONE_SUFFIXES.slack.indexOf(suffix), TONE_SUFFIXES.mattermost.indexOf(suffix));
  return emoji === undefined ? `:${name}:` : emoji + (SKIN_TONES[tone] ?? "");
};
