// A message for each thing that a channel declares it can send. The conformance suite sends them to a fake platform
// and looks at what it shows. `waybill verify` sends them to the real one.
import type { SendRequest } from "../../../domain/intent/SendRequest.js";
import type { MessageCapabilities } from "../../../domain/message/Capabilities.js";
import type { AttachmentInput } from "../../../domain/message/Content.js";

/** One transparent pixel. */
const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAQAAAC1HAwCAAAAC0lEQVR42mNkYAAAAAYAAjCB0C8AAAAASUVORK5CYII=";
export const PICTURE: AttachmentInput = { name: "dot.png", mimeType: "image/png", content: Buffer.from(PNG, "base64") };

/** Words enough for at least this many full parts. */
export const longText = ({ text }: MessageCapabilities, parts = 2.5): ReadonlyArray<string> =>
  Array.from({ length: Math.ceil((Math.min(text.maxLength ?? 4000, 70_000) * parts) / 10) }, (_, n) => `w${n}x é😀`);

export interface SampleMessage {
  readonly name: string;
  readonly fields: Partial<SendRequest>;
  /** What the platform must show: words that match, or a message with this feature. */
  readonly shows: RegExp | "hasFile" | "hasButtons" | "hasPoll" | "silent";
}

/** `fileUrl` is the address of a PNG picture. Without one, no file is sent by URL. */
export const contentSamples = (
  declared: MessageCapabilities,
  fileUrl: string | undefined,
): ReadonlyArray<SampleMessage> => {
  const { attachments, interactive, delivery } = declared;
  const choice = { text: "Choose", buttons: [{ label: "Onward", value: "go" }] };
  const poll = { poll: { question: "Which", options: ["Tea", "Coffee"] } };
  const link = { attachments: [{ mimeType: "image/png", url: fileUrl }] };
  const samples: ReadonlyArray<SampleMessage | false | undefined> = [
    { name: "sends text", fields: { text: "Hello **there**" }, shows: /Hello.*there/ },
    attachments?.upload && { name: "uploads a file", fields: { attachments: [PICTURE] }, shows: "hasFile" },
    fileUrl !== undefined &&
      (attachments?.remoteUrl
        ? { name: "hands a file's URL to the platform", fields: link, shows: "hasFile" }
        : { name: "sends a file's URL as a link", fields: link, shows: /example/ }),
    interactive?.buttons
      ? { name: "shows buttons", fields: choice, shows: "hasButtons" }
      : { name: "says buttons in words", fields: choice, shows: /Onward/ },
    interactive?.polls
      ? { name: "shows a poll", fields: poll, shows: "hasPoll" }
      : { name: "says a poll in words", fields: poll, shows: /Coffee/ },
    delivery?.silent && { name: "sends silently", fields: { text: "Hush", silent: true }, shows: "silent" },
  ];
  return samples.flatMap((sample) => sample || []);
};
