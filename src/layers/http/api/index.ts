import { getIntent, sendMessage } from "./Messages.js";
import type { AnyOperation } from "./Operation.js";

/** Those of a plain send. The rest are in ./Senders.ts and ./operating, and are loaded when one is first asked for. */
export const OPERATIONS: ReadonlyArray<AnyOperation> = [sendMessage, getIntent];
