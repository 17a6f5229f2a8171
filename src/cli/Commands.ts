import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import { OPERATOR_COMMANDS } from "./admin/index.js";
import { SENDER_COMMANDS } from "./automation.js";
import type { Run } from "./Common.js";
import { channels } from "./channels.js";
import { schema } from "./schema.js";
import { send } from "./send.js";
import { start } from "./start.js";

/** In the order that `--help` lists them. */
export const COMMANDS: ReadonlyArray<(run: Run) => CommandUnknownOpts> = [
  ...[start, send, channels, schema],
  ...SENDER_COMMANDS,
  ...OPERATOR_COMMANDS,
];
