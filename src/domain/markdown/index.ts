export { completeBlocksEnd } from "./blocks.js";
export { type CommonMarkOptions, toCommonMark } from "./commonMark.js";
export { type Block, type Inline, literalDocument, type MarkdownDocument } from "./Document.js";
export { toHtml } from "./html.js";
export { type Dialect, toMarkup } from "./markup.js";
export { parseMarkdown } from "./parse.js";
export { toPlainText } from "./plain.js";
export { type SplitOptions, splitDocument } from "./split.js";
export { type MentionSpan, type StyledSpan, type StyledText, toStyledText } from "./styled.js";
