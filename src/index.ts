// waybill: the gateway as a layer, the services that it provides, and the same for Promises.
export type { AccountStatus } from "./domain/AccountStatus.js";
export type { ApiKey } from "./domain/access/ApiKey.js";
export type { AccessScope, Principal } from "./domain/access/Principal.js";
export { Forbidden, InvalidRequest, InvalidState, NotRunning } from "./domain/admin/Errors.js";
export type { AccountHealth, Backlog, Bulk, Page, Point, Status, Story } from "./domain/admin/Results.js";
export type { FollowUpResult } from "./domain/inbox/FollowUpResult.js";
export { InboxRecord, isWork } from "./domain/inbox/InboxRecord.js";
export {
  DurableSendIntent,
  type IntentStatus,
  isQueued,
  outcomeOf,
  receiptOf,
  type SendOutcome,
} from "./domain/intent/Intent.js";
export type { IntentView } from "./domain/intent/IntentView.js";
export { InvalidMessage, KeyReused, NotFound, SendRequest } from "./domain/intent/SendRequest.js";
export type { RenderedMessageBatch } from "./domain/message/Batch.js";
export { type AttachmentInput, Content } from "./domain/message/Content.js";
export type { DeliveryFailure, DeliveryFailureKind } from "./domain/message/Failure.js";
export type * from "./domain/message/Message.js";
export { MessageOrigin } from "./domain/message/Origin.js";
export type { MessageReceipt } from "./domain/message/Receipt.js";
export { AgentError, AgentEvent, NO_REPLY } from "./domain/turn/AgentEvent.js";
export { Answer, Question } from "./domain/turn/Question.js";
export { TranscriptEntry } from "./domain/turn/Transcript.js";
export type { Trigger } from "./domain/turn/Trigger.js";
export type * from "./domain/turn/TurnFacts.js";
export { type AgentFunction, agentFromFunction, type PromiseMedia, type PromiseTurn } from "./layers/agents/promise.js";
export type { AccountInput } from "./layers/config/AccountInput.js";
export type { GatewayOptions } from "./layers/config/Config.js";
export { ConfigError } from "./layers/config/decode.js";
export { Gateway, type GatewayError, type GatewayServices } from "./layers/Gateway.js";
export { ApiError } from "./layers/http/ApiError.js";
export { type HttpHandlers, makeHttpHandlers } from "./layers/http/Embedded.js";
export { type HookAnswer, serveWebhook } from "./layers/http/Hooks.js";
export { ListenError, Listening } from "./layers/http/Server.js";
export { createGateway, type PromiseGateway, type PromiseGatewayOptions } from "./layers/PromiseGateway.js";
export { fileBlobs } from "./layers/storage/FileBlobs.js";
export { Journal } from "./layers/storage/Journal.js";
export { MemoryBlobs } from "./layers/storage/MemoryBlobs.js";
export { MemoryStorage, StoreLocked, sqliteStorage } from "./layers/storage/Sqlite.js";
export { updateGauges } from "./layers/telemetry/Gauges.js";
export { TransportsLive } from "./layers/transport/index.js";
export { Accounts } from "./services/account/Accounts.js";
export { OriginCodec, type OriginCodecService } from "./services/account/OriginCodec.js";
export { Admin, type AdminError, type AdminOperations } from "./services/admin/Admin.js";
export { BroadcastRequest, type BroadcastResult, broadcast } from "./services/automation/Broadcast.js";
export { FollowUpRequest, followUp } from "./services/automation/FollowUp.js";
export { approvePairing, listPairings, type Pairing, revokePairing } from "./services/inbound/Pairings.js";
export { Outbox, type SendError } from "./services/outbound/Outbox.js";
export { type MessageSendContext, withSendContext } from "./services/outbound/SendContext.js";
export { type Sending, SendingHook } from "./services/outbound/SendingHook.js";
export {
  Agent,
  type AgentService,
  type OpenedMedia,
  type StepOptions,
  type Turn,
  type TurnAnswer,
  type TurnMedia,
} from "./services/ports/Agent.js";
export type { WebhookRequest } from "./services/ports/Receive.js";
export { AccountStore } from "./services/ports/store/AccountStore.js";
export { Blobs, type BlobsService } from "./services/ports/store/Blobs.js";
export type { Change, Changes, ReceiptEntry, ValueKey } from "./services/ports/store/Change.js";
export { CursorExpired, EventLog, InvalidCursor, type LoggedEvent } from "./services/ports/store/EventLog.js";
export { Inbox } from "./services/ports/store/Inbox.js";
export { IntentStore } from "./services/ports/store/IntentStore.js";
export type { LaneIndex } from "./services/ports/store/LaneIndex.js";
export { Queries, type QueriesService } from "./services/ports/store/Queries.js";
export { type ReceiptQuery, ReceiptStore } from "./services/ports/store/ReceiptStore.js";
export { Sessions } from "./services/ports/store/Sessions.js";
export type { Storage } from "./services/ports/store/Storage.js";
export {
  type CommitResult,
  StorageDriver,
  type StorageDriverService,
  storageFromDriver,
} from "./services/ports/store/StorageDriver.js";
export { Conflict, StoreError, UnreadableRecord, UnstorableRecord } from "./services/ports/store/StoreError.js";
export { Values } from "./services/ports/store/Values.js";
export { type FollowOptions, followEvents } from "./services/runtime/EventFeed.js";
export { Events, type GatewayEvent, SubscriberLagged } from "./services/runtime/Events.js";
export { GatewayFailed, Supervisor, type TaskFailure } from "./services/runtime/Supervisor.js";
export {
  type ChannelDeliveryResult,
  type ChannelTurnDeliveryAdapter,
  DeliveryFailed,
} from "./services/turn/Delivery.js";
export type { StageEvent } from "./services/turn/Kernel.js";
export {
  type ChannelTurnAdapter,
  type ChannelTurnResolved,
  type ChannelTurnResult,
  turn,
} from "./services/turn/TurnRun.js";
