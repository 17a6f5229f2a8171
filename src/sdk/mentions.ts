import type { Dialect } from "../domain/markdown/index.js";
import type { MessageTarget } from "../domain/message/Message.js";

/**
 * For markup that is made safe after it is written, which would break real mentions too. `format` gets a
 * `Dialect.mention` that writes markers, and `native` gives what each marker then becomes.
 */
export const formatWithMentions = (
  format: (mention: NonNullable<Dialect["mention"]>) => string,
  native: NonNullable<Dialect["mention"]>,
): string => {
  const mentions: Array<string> = [];
  const text = format((id, shown) => {
    const markup = native(id, shown);
    return markup && `\uE010${mentions.push(markup) - 1}\uE011`;
  });
  return mentions.length === 0
    ? text
    : text.replace(/\uE010(\d+)\uE011/g, (marker, index) => mentions[Number(index)] ?? marker);
};

/** An adapter's `directTarget`, where a sender's id is an address and `resolveTarget` can tell a person from a group. */
export const directBy =
  (resolveTarget: (to: string, threadId: undefined) => MessageTarget | string) =>
  (senderId: string): MessageTarget | string => {
    const target = resolveTarget(senderId, undefined);
    return typeof target === "object" && target.kind === "direct" ? target : "it is not a person's id";
  };
