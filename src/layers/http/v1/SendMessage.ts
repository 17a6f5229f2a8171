// Apart from the other handlers, so that a gateway that only sends never loads the HttpApi.
import * as Effect from "effect/Effect";
import { type IntentView, viewOf } from "../../../domain/intent/IntentView.js";
import type { SendRequest } from "../../../domain/intent/SendRequest.js";
import { Outbox, type SendError } from "../../../services/outbound/Outbox.js";
import type { SendMessageInput } from "./MessageSchemas.js";

export const sendMessage = ({
  wait,
  expiresIn,
  reason,
  fallback,
  ...fields
}: SendMessageInput): Effect.Effect<IntentView, SendError, Outbox> => {
  const request: SendRequest = {
    ...fields,
    expiresInMs: expiresIn,
    fallback: fallback?.map(({ after, ...destination }) => ({ ...destination, afterMs: after })),
    relation: reason && { kind: "system", reason },
  };
  return Effect.flatMap(Outbox, (outbox) => Effect.map(wait ? outbox.send(request) : outbox.submit(request), viewOf));
};
