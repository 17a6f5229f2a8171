// A turn's attachments as its agent sees them. Each is downloaded when it is first asked for, and once.
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Scope from "effect/Scope";
import * as Stream from "effect/Stream";
import { MAX_ATTACHMENT_BYTES } from "../../../domain/Limits.js";
import type { DeliveryError } from "../../../domain/message/Failure.js";
import type { MessageAttachment } from "../../../domain/message/Message.js";
import { AgentError } from "../../../domain/turn/AgentEvent.js";
import type { Account } from "../../account/Account.js";
import type { OpenedMedia, TurnMedia } from "../../ports/Agent.js";
import { FileSpool, type FileSpoolService, type InboundFile } from "../../ports/InboundFile.js";
import { makeMutex } from "../../runtime/Mutex.js";
import { sendBackoff } from "../../runtime/Retry.js";
import { FileBudgets } from "./FileBudgets.js";
import { detectFileType } from "./FileType.js";
import { makeSpool, readBytes } from "./Spool.js";

const DOWNLOAD_TIMEOUT_MS = 120_000;
/** What a file of unknown size counts for in the budgets. */
const ASSUMED_BYTES = 4 * 1024 * 1024;
const MAX_TURN_BYTES = 5 * MAX_ATTACHMENT_BYTES;

export interface TurnFiles {
  readonly mediaOf: (attachment: MessageAttachment, source?: TurnMedia["source"]) => TurnMedia;
  /** Removes the temporary files, and gives back what the turn had reserved. */
  readonly close: Effect.Effect<void>;
}

const cannot = (why: string): AgentError => new AgentError({ message: `An attachment cannot be downloaded: ${why}` });

const fromDisk = <A>(read: () => Promise<A>): Effect.Effect<A, AgentError> =>
  Effect.tryPromise({ try: read, catch: (cause) => cannot(String(cause)) });

/** A channel that streams gives its reservation back as soon as it starts to write. */
const download = Effect.fnUntraced(function* (
  account: Account,
  attachment: MessageAttachment,
  spool: FileSpoolService,
): Effect.fn.Return<InboundFile, DeliveryError | AgentError, Scope.Scope> {
  const fetch = account.adapter.receive?.download;
  if (fetch === undefined) return yield* cannot(`${account.channel} offers no downloads`);
  const reservation = yield* Effect.acquireRelease(Scope.make(), (scope) => Scope.close(scope, Exit.void));
  yield* Scope.extend((yield* FileBudgets).downloads.reserve(attachment.size ?? ASSUMED_BYTES), reservation);
  const streaming: FileSpoolService = {
    write: (body, maxBytes) => Effect.zipRight(Scope.close(reservation, Exit.void), spool.write(body, maxBytes)),
  };
  const got = yield* account.callWithin(DOWNLOAD_TIMEOUT_MS, () =>
    Effect.provideService(fetch(attachment), FileSpool, streaming),
  );
  return got instanceof Uint8Array ? yield* spool.write(Stream.succeed(got), MAX_ATTACHMENT_BYTES) : got;
});

const makeFiles = (account: Account): TurnFiles => {
  const opened = new Map<MessageAttachment, OpenedMedia>();
  const known = new Set<MessageAttachment>();
  const reserved = new Set<"disk" | "memory">();
  const oneAtATime = makeMutex();
  let scope: Scope.CloseableScope | undefined;
  let closed = false;

  const turnScope = Effect.suspend(() => {
    if (closed) return cannot("its turn has ended");
    return scope ? Effect.succeed(scope) : Effect.map(Scope.make(), (made) => (scope = made));
  });

  /** For all of the turn's files at once: a turn that held some room while it waited for more could deadlock. */
  const reserve = Effect.fnUntraced(function* (budget: "disk" | "memory"): Effect.fn.Return<void, AgentError> {
    if (reserved.has(budget)) return;
    const bytes = [...known].reduce((sum, file) => sum + (opened.get(file)?.size ?? file.size ?? ASSUMED_BYTES), 0);
    yield* Scope.extend((yield* FileBudgets)[budget].reserve(bytes), yield* turnScope);
    reserved.add(budget);
  });

  const open = Effect.fnUntraced(function* (attachment: MessageAttachment): Effect.fn.Return<OpenedMedia, AgentError> {
    const earlier = opened.get(attachment);
    if (earlier) return earlier;
    if ((attachment.size ?? 0) > MAX_ATTACHMENT_BYTES) return yield* cannot("it is larger than 100 MB");
    const held = [...opened.values()].reduce((sum, { size }) => sum + size, 0);
    if (held + (attachment.size ?? 0) > MAX_TURN_BYTES) return yield* cannot("the turn's files come to over 500 MB");
    yield* reserve("disk");
    const file = yield* Effect.scoped(
      download(account, attachment, makeSpool(account.temporaryDirectory, yield* turnScope)),
    ).pipe(
      Effect.retry({
        while: (error) => error._tag === "DeliveryError" && error.kind === "transient",
        times: 2,
        schedule: sendBackoff,
      }),
      Effect.catchTag("DeliveryError", ({ message }) => cannot(message)),
    );
    const media = { ...file, ...(yield* fromDisk(() => detectFileType(file, attachment))) };
    opened.set(attachment, media);
    return media;
  });

  const content = (attachment: MessageAttachment): Effect.Effect<Uint8Array, AgentError> => {
    if (!closed) {
      const file = oneAtATime(Effect.zipLeft(open(attachment), reserve("memory")));
      return Effect.flatMap(file, (ready) => fromDisk(() => readBytes(ready)));
    }
    // An agent may keep a file's handle for work that it does after its turn.
    const later = makeFiles(account);
    return Effect.ensuring(later.mediaOf(attachment).content, later.close);
  };

  return {
    mediaOf: (attachment, source) => {
      known.add(attachment);
      return {
        get kind() {
          return (opened.get(attachment) ?? attachment).kind;
        },
        get mimeType() {
          return (opened.get(attachment) ?? attachment).mimeType;
        },
        name: attachment.name,
        size: attachment.size,
        source,
        open: oneAtATime(Effect.suspend(() => open(attachment))),
        content: Effect.suspend(() => content(attachment)),
      };
    },
    close: Effect.suspend(() => {
      closed = true;
      return scope ? Scope.close(scope, Exit.void) : Effect.void;
    }),
  };
};

/** Most turns have no files, and then nothing is set up. */
export const makeTurnFiles = (account: Account): TurnFiles => {
  let files: TurnFiles | undefined;
  return {
    mediaOf: (attachment, source) => {
      files ??= makeFiles(account);
      return files.mediaOf(attachment, source);
    },
    close: Effect.suspend(() => files?.close ?? Effect.void),
  };
};
