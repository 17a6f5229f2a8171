import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import type { Run } from "../Common.js";
import { copyStore } from "../copyStore.js";
import { accounts, pairing } from "./accounts.js";
import { callbacks } from "./callbacks.js";
import { doctor } from "./doctor.js";
import { erase } from "./erase.js";
import { init } from "./init.js";
import { keys } from "./keys.js";
import { backup, prune, reload } from "./maintenance.js";
import { quarantine } from "./quarantine.js";
import { inbox, intents } from "./records.js";
import { secrets } from "./secrets.js";
import { edit, remove } from "./sent.js";
import { status, trace } from "./status.js";
import { verify } from "./verify.js";

export const OPERATOR_COMMANDS: ReadonlyArray<(run: Run) => CommandUnknownOpts> = [
  ...[edit, remove, init, doctor, verify, status, trace],
  ...[intents, inbox, accounts, pairing, keys, secrets, callbacks, quarantine, reload, prune, erase, backup, copyStore],
];
