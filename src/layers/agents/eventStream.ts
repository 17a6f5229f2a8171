// Reads server-sent events with no Effect work for an event that needs none, which is nearly every token of an answer.

import { StringDecoder } from "node:string_decoder";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import * as Stream from "effect/Stream";
import { createParser } from "eventsource-parser";
import type { DeliveryError } from "../../domain/message/Failure.js";
import type { AgentError } from "../../domain/turn/AgentEvent.js";
import type { HttpStreamResponse } from "../../services/ports/transport/Http.js";
import { agentError, BROKEN_ANSWER } from "./endpoint.js";

/** Nothing, to go on. An effect is run before the next event, and ends the reading if it gives a value. */
export type EventHandler<A, E> = (data: string) => Effect.Effect<A | undefined, E> | undefined;

type Read = NonNullable<HttpStreamResponse["read"]>;

/** For a transport that offers only the Stream. */
const readerOf = ({ body }: HttpStreamResponse): Effect.Effect<Read, never, Scope.Scope> =>
  Effect.map(Stream.toPull(Stream.rechunk(body, 1)), (pull): Read => {
    const read: Read = (consume) =>
      Effect.matchEffect(pull, {
        onFailure: (end): Effect.Effect<boolean, DeliveryError> =>
          end._tag === "Some" ? end.value : Effect.succeed(false),
        onSuccess: (chunks) => ([...chunks].every(consume) ? read(consume) : Effect.succeed(true)),
      });
    return read;
  });

/** `ending` names the event that should give the value, for the error if it never comes. */
export const readEventStream = Effect.fnUntraced(function* <A, E>(
  response: HttpStreamResponse,
  { maxEventLength, ending }: { readonly maxEventLength: number; readonly ending: string },
  handle: EventHandler<A, E>,
): Effect.fn.Return<A, E | AgentError, Scope.Scope> {
  const read = response.read ?? (yield* readerOf(response));
  const decoder = new StringDecoder("utf8");
  const waiting: Array<string> = [];
  let next = 0;
  let pending: Effect.Effect<A | undefined, E | AgentError> | undefined;

  const parser = createParser({
    maxBufferSize: maxEventLength,
    onEvent: ({ data }) => {
      if (data === "") return;
      if (pending) waiting.push(data);
      else pending = handle(data);
    },
    onError: ({ type }) => {
      if (type === "max-buffer-size-exceeded")
        pending = agentError(`An event in the agent's stream is longer than ${maxEventLength} characters`);
    },
  });
  const consume = (bytes: Uint8Array): boolean => {
    parser.feed(decoder.write(bytes));
    return pending === undefined;
  };

  for (let isOpen = true; isOpen; ) {
    isOpen = yield* Effect.mapError(read(consume), ({ message }) => agentError(message, BROKEN_ANSWER));
    // Some servers close without the blank line that ends their last event.
    if (!isOpen) parser.feed("\n\n");
    while (pending) {
      const result: A | undefined = yield* pending;
      if (result !== undefined) return result;
      pending = undefined;
      while (pending === undefined && next < waiting.length) pending = handle(waiting[next++] ?? "");
    }
    [waiting.length, next] = [0, 0];
  }
  return yield* agentError(`The agent's answer ended before ${ending}`, BROKEN_ANSWER);
});
