// Text fallbacks for content that a channel cannot show natively.
import type { MessageAttachment, MessageButton, MessagePoll } from "./Message.js";

export const buttonsAsText = (buttons: ReadonlyArray<MessageButton>): string =>
  buttons
    .map((button) => {
      if ("url" in button) return `${button.label}: ${button.url}`;
      return button.label === button.value ? `• ${button.label}` : `• ${button.label}: reply "${button.value}"`;
    })
    .join("\n");

export const pollAsText = ({ question, options, multiple }: MessagePoll): string =>
  [
    question,
    ...options.map((option, index) => `${index + 1}. ${option}`),
    multiple ? "Reply with one or more numbers." : "Reply with a number.",
  ].join("\n");

export const attachmentAsText = ({ name, url }: MessageAttachment): string => {
  if (url === undefined) return `(${name ?? "A file"} could not be attached here.)`;
  return name === undefined ? url : `${name}: ${url}`;
};
