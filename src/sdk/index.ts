// waybill/channel-message: all that a channel needs, and all of Waybill that it may import.

export { setBounded } from "../domain/BoundedMap.js";
export { estimateBytes } from "../domain/EstimateBytes.js";
export type { CommandInfo } from "../domain/inbox/Commands.js";
export * from "../domain/inbox/Inbound.js";
export * from "../domain/inbox/Interaction.js";
export { MAX_ATTACHMENT_BYTES } from "../domain/Limits.js";
export { escapeHtml } from "../domain/markdown/html.js";
export {
  type Block,
  type CommonMarkOptions,
  type Dialect,
  type Inline,
  literalDocument,
  type MarkdownDocument,
  type MentionSpan,
  parseMarkdown,
  type StyledSpan,
  type StyledText,
  toCommonMark,
  toHtml,
  toMarkup,
  toPlainText,
  toStyledText,
} from "../domain/markdown/index.js";
export type { PartPayload } from "../domain/message/Batch.js";
export { type LengthUnit, MessageCapabilities, type Recovery, textLength } from "../domain/message/Capabilities.js";
export { Card, CardContent, type CardField, type CardTable, hexColor } from "../domain/message/Card.js";
export {
  callbackData,
  isChoice,
  RenderedButton,
  type RenderedChoice,
  RenderedSelect,
} from "../domain/message/Controls.js";
export { cardAsDocument, tableAsBlock } from "../domain/message/Degrade.js";
export * from "../domain/message/Failure.js";
export { Form } from "../domain/message/Form.js";
export * from "../domain/message/Message.js";
export { MessageOrigin, shouldDropOpenClawEcho } from "../domain/message/Origin.js";
export { MessageReceipt, PartKind, PartReceipt } from "../domain/message/Receipt.js";
export { MessageTemplate } from "../domain/message/Template.js";
export { nonEmpty } from "../domain/NonEmpty.js";
export { decodeStrictly, problemsInWords } from "../domain/Problems.js";
export * as Setting from "../domain/settings/Setting.js";
export { clip } from "../domain/Text.js";
export * from "../services/ports/AccountHost.js";
export * from "../services/ports/Adapter.js";
export * from "../services/ports/Channel.js";
export * from "../services/ports/ChatStore.js";
export * from "../services/ports/Receive.js";
export { StoreError } from "../services/ports/store/StoreError.js";
export type { KeyRange } from "../services/ports/store/Values.js";
export * from "../services/ports/transport/Connection.js";
export * from "../services/ports/transport/Http.js";
export * from "../services/ports/transport/Processes.js";
export * from "../services/ports/transport/Sockets.js";
export type { Transports } from "../services/ports/transport/Transports.js";
export * from "../services/runtime/Mutex.js";
export * from "./api.js";
export * as AppleMessages from "./appleMessages.js";
export * from "./atNames.js";
export * from "./background.js";
export * from "./buttons.js";
export * from "./cache.js";
export * from "./cards.js";
export * from "./decode.js";
export * from "./define.js";
export * from "./download.js";
export * from "./echoLookup.js";
export * from "./emoji.js";
export * from "./errorPrefix.js";
export * from "./errors.js";
export * from "./eventQueue.js";
export * from "./events.js";
export * from "./inboundHtml.js";
export * as Md from "./inboundMarkdown.js";
export * from "./jsonRpc.js";
export * from "./jwt.js";
export * from "./keys.js";
export * from "./links.js";
export * from "./maybe.js";
export * from "./mentions.js";
export * from "./oauth.js";
export * from "./origin.js";
export * from "./ownMessages.js";
export * from "./peer.js";
export * from "./qr.js";
export * from "./rotatingToken.js";
export * from "./serverClock.js";
export * from "./settings.js";
export * from "./settled.js";
export * from "./socket.js";
export * from "./status.js";
export * from "./token.js";
export * from "./webhook.js";
