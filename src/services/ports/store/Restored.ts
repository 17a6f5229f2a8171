import * as Schema from "effect/Schema";
import { scopeOf } from "./Values.js";

/** A value that marks a store as a backup. It is removed once the work that was waiting in it has been dealt with. */
export const RESTORED = { scope: scopeOf("store"), key: "restored", schema: Schema.Boolean } as const;
