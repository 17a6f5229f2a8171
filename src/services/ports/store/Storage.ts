import type { AccountStore } from "./AccountStore.js";
import type { Blobs } from "./Blobs.js";
import type { Inbox } from "./Inbox.js";
import type { IntentStore } from "./IntentStore.js";
import type { ReceiptStore } from "./ReceiptStore.js";
import type { Sessions } from "./Sessions.js";
import type { Values } from "./Values.js";

/** Everything that a storage layer provides. */
export type Storage = IntentStore | ReceiptStore | Inbox | Sessions | Values | AccountStore | Blobs;
