// Recognises the silence marker as models really write it: in quotes, emphasis, code or JSON, or as a sign-off.

/** An answer of this, and nothing else, is silence. */
export const NO_REPLY = "NO_REPLY";

/** Only the ends of a text are searched, so the cost does not grow with it. */
const EDGE_LENGTH = 80;
const BEFORE = String.raw`[\s*_~\x60"'“”‘’«»「([{<>#\\-]*`;
const IN_LINE = BEFORE.replace("\\s", " \\t");
const AFTER = String.raw`[\s*_~\x60"'“”‘’«»」)\]}>/\\.!。…]*`;
const MARKER = String.raw`NO\\?_REPLY`;

const WHOLE = new RegExp(String.raw`^${BEFORE}(?:\w+\n|\w+"\s*:\s*")?${MARKER}${AFTER}$`, "i");
const SHOUTED = new RegExp(`^${BEFORE}NO[ -]?REPLY${AFTER}$`);
/** The marker is a line or a sentence of its own. Inside a sentence, the answer is talking about it. */
const SIGN_OFF = new RegExp(
  String.raw`(?:(?:\n|(?<=[.!?。！？][*_"'”)]{0,3})[ \t]|(?<=[.!?。！？])(?=NO))${IN_LINE}${MARKER}${AFTER}|\n\x60{3}\w*\n${MARKER}\n\x60{3})$`,
);
const LEADING = new RegExp(String.raw`^${IN_LINE}${MARKER}${AFTER.replace("\\s", " \\t\\r")}\n`);
const POSSIBLE_START = new RegExp(String.raw`(?:^|\n|[.!?。！？])(${BEFORE}(?:\w+\n|\w+"\s*:\s*")?(N[OREPLY_\\ -]*))$`);
const ONLY_DECORATION = new RegExp(`^${BEFORE}$`);

/** The text without the marker. It is empty if the text was only the marker. */
export const withoutSilenceMarker = (text: string): string => {
  if (!/reply/i.test(text)) return text;
  const trimmed = text.trim();
  if (trimmed.length <= EDGE_LENGTH && (WHOLE.test(trimmed) || SHOUTED.test(trimmed))) return "";
  const tail = trimmed.slice(-EDGE_LENGTH);
  const signOff = SIGN_OFF.exec(tail)?.[0].length ?? 0;
  const lead = LEADING.exec(trimmed.slice(0, EDGE_LENGTH))?.[0].length ?? 0;
  return signOff + lead === 0 ? text : trimmed.slice(lead, trimmed.length - signOff).trim();
};

/** For a preview: also without an ending that may yet become the marker. */
export const withoutPossibleMarker = (text: string): string => {
  const shown = withoutSilenceMarker(text);
  if (shown.length <= EDGE_LENGTH && ONLY_DECORATION.test(shown)) return "";
  const [, ending = "", letters = ""] = POSSIBLE_START.exec(shown.slice(-EDGE_LENGTH)) ?? [];
  const isStart = ending !== "" && "NOREPLY".startsWith(letters.replace(/[^A-Z]/g, ""));
  return isStart ? shown.slice(0, -ending.length) : shown;
};
