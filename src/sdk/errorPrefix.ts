/** The start of a platform's error text, up to a colon or a quotation mark. The rest may quote the message. */
export const errorPrefix = (text: string | undefined): string =>
  /^[^:："'`“(（\n]{0,160}/.exec(text ?? "")?.[0].trim() || "no reason given";
