const FENCE = /^[ >]*`{3,}[^`]*$/;
/**
 * Text that may still change: an escaped character may pair up as markup, and a URL may grow. A lone word on the last
 * line may become a list number or a code block's language.
 */
const UNSETTLED = /!?\\|<?https?:|&\w*$|!$|[*~`]+$|(?:^|\n)[ >]*[a-z\d][a-z\d+#-]*$/;

/**
 * For append-only streams: the prefix of a `toCommonMark` draft that later drafts will probably keep. Check that each
 * result still starts with the previous one.
 */
export const settledMarkdown = (draft: string): string => {
  const lines = draft.split("\n");
  if (FENCE.test(lines.at(-1) ?? "")) {
    // The code may go on, and its last line may be the start of the real closing fence.
    const whole = lines.slice(0, -2);
    return (FENCE.test(whole.at(-1) ?? "") ? whole.slice(0, -1) : whole).join("\n").trimEnd();
  }
  const lastBlock = draft.lastIndexOf("\n\n") + 1;
  const cut = draft.slice(lastBlock).search(UNSETTLED);
  return (cut === -1 ? draft : draft.slice(0, lastBlock + cut)).trimEnd();
};
