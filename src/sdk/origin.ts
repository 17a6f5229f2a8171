import { identity } from "effect/Function";
import type { MessageOriginAdapter } from "../services/ports/Adapter.js";

/** For platforms whose metadata holds any JSON: `OutboundPart.metadata` and `InboundMessage.metadata` are the origin. */
export const jsonOrigin: MessageOriginAdapter = { encode: identity, decode: identity };
