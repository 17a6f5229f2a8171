import type { AnyOperation } from "../Operation.js";
import { approvePairing, listPairings, pauseAccount, resumeAccount, revokePairing } from "./Accounts.js";
import { doctor } from "./Doctor.js";
import { listInbox, retryInboxEvent, retryInboxEvents } from "./Inbox.js";
import {
  cancelIntent,
  cancelIntents,
  listIntents,
  resolveIntent,
  resolveIntents,
  retryIntent,
  retryIntents,
  showIntent,
} from "./Intents.js";
import { backup, prune, reload } from "./Maintenance.js";
import { deleteMessage, editMessage } from "./Sent.js";
import { getSeries, getStatus } from "./Status.js";
import { trace } from "./Trace.js";

export const OPERATING: ReadonlyArray<AnyOperation> = [
  ...[editMessage, deleteMessage],
  ...[getStatus, getSeries, trace],
  ...[listIntents, showIntent, retryIntent, cancelIntent, resolveIntent, retryIntents, cancelIntents, resolveIntents],
  ...[listInbox, retryInboxEvent, retryInboxEvents],
  ...[pauseAccount, resumeAccount, listPairings, approvePairing, revokePairing],
  ...[prune, backup, reload, doctor],
];
