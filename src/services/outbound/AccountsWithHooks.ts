import * as Schema from "effect/Schema";
import { valueTable } from "../ports/store/ValueTable.js";

/** By account id: its channel has after-send hooks. A command that loads no channel then leaves them to the gateway. */
export const AccountsWithHooks = valueTable("after-send hooks", Schema.Struct({ account: Schema.String }));
