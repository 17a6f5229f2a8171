// Reads request bodies within budgets that the whole process shares. A body counts until its request is answered.
import * as Effect from "effect/Effect";
import { isRoot } from "../../domain/access/Principal.js";
import { MAX_JSON_BODY_BYTES } from "../../domain/Limits.js";
import { Caller } from "../../services/runtime/Caller.js";
import { awaitCallback, withCleanUp } from "../../services/runtime/Finally.js";
import { ApiError, invalid } from "./ApiError.js";
import { type Lease, makeByteBudget } from "./ByteBudget.js";
import type { IncomingRequest } from "./Exchange.js";

const MIB = 2 ** 20;
const UNVERIFIED_BUDGET = 16 * MIB;
const VERIFIED_BUDGET = 32 * MIB;
/** So that one API key cannot keep the others waiting. */
const BUDGET_PER_KEY = 8 * MIB;
/** A socket buffers more than this whether or not it is read, so holding such a body back would save nothing. */
const SMALL_BODY_BYTES = 16 * 1024;
/** What a chunk costs besides its bytes, which matters for a body that is sent a byte at a time. */
const CHUNK_OVERHEAD_BYTES = 256;
const READ_WITHIN_MS = 30_000;
const WAIT_FOR_MEMORY_MS = 30_000;

const tooLarge = (): ApiError => new ApiError({ error: "too_large", message: "The body is larger than 2 MiB" });
const busy = (): ApiError =>
  new ApiError({ error: "unavailable", message: "Too many large requests are in progress. Send it again later." });
const tooSlow = (): ApiError =>
  new ApiError({ error: "timeout", message: `The body did not arrive within ${READ_WITHIN_MS / 1000} seconds` });

const unverified = makeByteBudget(UNVERIFIED_BUDGET);

/** `leaseFor` is given the way to refuse the request. */
const read = (
  { headers, body }: IncomingRequest,
  leaseFor?: (refuse: () => void) => Lease,
): Effect.Effect<Buffer, ApiError> =>
  Number(headers["content-length"]) > MAX_JSON_BODY_BYTES
    ? tooLarge()
    : awaitCallback((resume) => {
        let chunks: Array<Buffer> | undefined = [];
        let size = 0;
        // Whatever arrives after this is discarded.
        const end = (result: Effect.Effect<Buffer, ApiError>): void => {
          chunks = undefined;
          clearTimeout(deadline);
          lease?.pin();
          resume(result);
        };
        const add = (chunk: Buffer): void => {
          if (chunks === undefined) return;
          size += chunk.length;
          if (size > MAX_JSON_BODY_BYTES) end(tooLarge());
          else {
            chunks.push(chunk);
            lease?.take(chunk.length + CHUNK_OVERHEAD_BYTES);
          }
        };
        const finish = (): void => chunks && end(Effect.succeed(Buffer.concat(chunks)));
        // A short body comes with its headers, and then needs no timer and no events.
        const hasArrived = body.readableLength > 0 && body.readableLength === Number(headers["content-length"]);
        const deadline = hasArrived ? undefined : setTimeout(() => end(tooSlow()), READ_WITHIN_MS);
        const lease = leaseFor?.(() => end(busy()));
        if (hasArrived) {
          add(body.read(body.readableLength));
          finish();
        } else
          body
            .on("data", add)
            .on("end", finish)
            .on("error", () => end(invalid("The request ended early")));
        return () => end(Effect.interrupt);
      });

/** For a request that anyone could have sent, such as a webhook whose signature covers its body. */
export const withUnverifiedBody = <A, E, R>(
  request: IncomingRequest,
  use: (body: Buffer) => Effect.Effect<A, E, R>,
): Effect.Effect<A, E | ApiError, R> => {
  let lease: Lease | undefined;
  const body = read(request, (refuse) => {
    lease = unverified.lease(refuse);
    return lease;
  });
  return withCleanUp(
    () => Effect.flatMap(body, use),
    () => lease?.release(),
  );
};

const verified = Effect.unsafeMakeSemaphore(VERIFIED_BUDGET);
const byKey = new Map<string, Effect.Semaphore>();

const budgetOfKey = (id: string): Effect.Semaphore => {
  const budget = byKey.get(id) ?? Effect.unsafeMakeSemaphore(BUDGET_PER_KEY);
  byKey.set(id, budget);
  return budget;
};

/** Runs `work` once the caller's budget has room for `bytes`. Until then the request is left unread in its socket. */
export const withMemory = <A, E, R>(bytes: number, work: Effect.Effect<A, E, R>): Effect.Effect<A, E | ApiError, R> =>
  Effect.gen(function* () {
    const caller = yield* Caller;
    const admitted = yield* Effect.makeLatch(false);
    const shared = verified.withPermits(bytes)(Effect.zipRight(admitted.open, work));
    const giveUp = admitted.await.pipe(
      Effect.timeoutFail({ duration: WAIT_FOR_MEMORY_MS, onTimeout: busy }),
      Effect.zipRight(Effect.never),
    );
    return yield* Effect.raceFirst(isRoot(caller) ? shared : budgetOfKey(caller.id).withPermits(bytes)(shared), giveUp);
  });

/** For a request whose token has been checked. When memory is short it waits, and is not refused. */
export const withVerifiedBody = <A, E, R>(
  request: IncomingRequest,
  use: (body: Buffer) => Effect.Effect<A, E, R>,
): Effect.Effect<A, E | ApiError, R> => {
  const bytes = Number(request.headers["content-length"] ?? MAX_JSON_BODY_BYTES);
  const work = Effect.flatMap(read(request), use);
  if (bytes <= SMALL_BODY_BYTES || bytes > MAX_JSON_BODY_BYTES) return work;
  if (request.headers["content-length"] !== undefined) return withMemory(bytes, work);
  // The length is unknown until it is read, so a small body gives its share back before it is used.
  const readAndUseIfLarge = Effect.flatMap(read(request), (body) =>
    body.length <= SMALL_BODY_BYTES ? Effect.succeed(use(body)) : Effect.map(use(body), Effect.succeed),
  );
  return Effect.flatten(withMemory<Effect.Effect<A, E, R>, E | ApiError, R>(bytes, readAndUseIfLarge));
};
