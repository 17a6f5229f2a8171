// A PDF's text. Few servers read PDFs themselves, and some drop them without a word.
import { createRequire } from "node:module";
import { Worker } from "node:worker_threads";
import * as Effect from "effect/Effect";
import type { InboundFile } from "../../services/ports/InboundFile.js";
import { readBytes } from "../../services/turn/media/Spool.js";
import { whileWaiting } from "../../services/turn/Waiting.js";

const READERS = 2;
const TIME_LIMIT = "10 seconds";
const WAIT_LIMIT = "2 minutes";
const RESOURCE_LIMITS = { maxOldGenerationSizeMb: 64, maxYoungGenerationSizeMb: 8 };
/** For one decompressed stream, which lies outside the heap and its limit. */
const MAX_BUFFER_BYTES = 32 * 1024 * 1024;
/** Without a sound index, a PDF has to be scanned byte by byte. Only a small one is worth that. */
const MAX_REPAIRED_BYTES = 2 * 1024 * 1024;
const INDEX_WITHIN_BYTES = 64 * 1024;

const DAMAGED = "it is damaged or needs a password";
const TOO_COMPLEX = "it takes too much time or memory to read";
const BUSY = "too many PDFs were waiting to be read";

export interface PdfText {
  /** It stops at the page that passes the length asked for. It is empty for a scan. */
  readonly text: string;
  /** Why the rest, or all of it, was not read. */
  readonly problem?: string;
}

/**
 * The file is a stranger's, so it is parsed on a thread that can be stopped, and whose memory is limited. Without
 * `DecompressionStream`, pdf.js inflates a stream into one growing array, whose size can be checked. It has no option
 * to turn off the repair of an index, but it warns before it begins one.
 */
const WORKER = `
const { parentPort, workerData: { library, bytes, maxLength } } = require("node:worker_threads");
globalThis.DecompressionStream = undefined;
globalThis.Uint8Array = new Proxy(Uint8Array, {
  construct: (type, args, subclass) => {
    if (typeof args[0] === "number" && args[0] > ${MAX_BUFFER_BYTES}) process.exit();
    return subclass === Uint8Array ? new type(...args) : Reflect.construct(type, args, subclass);
  },
});
const isLarge = bytes.length > ${MAX_REPAIRED_BYTES};
console.log = console.warn = (warning) => {
  if (!isLarge || !String(warning).includes("Indexing all PDF objects")) return;
  parentPort.postMessage(false);
  process.exit();
};
require(library).getDocumentProxy(bytes, { verbosity: 1, isEvalSupported: false }).then(async (pdf) => {
  for (let page = 1, length = 0; page <= pdf.numPages && length <= maxLength; page++) {
    const { items } = await (await pdf.getPage(page)).getTextContent();
    const text = items.map((item) => (item.str ?? "") + (item.hasEOL ? "\\n" : "")).join("") + "\\n\\n";
    length += text.length;
    parentPort.postMessage(text.slice(0, 2 * maxLength));
  }
  return true;
}).catch(() => false).then((isRead) => parentPort.postMessage(isRead));`;

const readers = Effect.unsafeMakeSemaphore(READERS);

const startWorker = (file: Buffer, maxLength: number): Worker => {
  const bytes = new Uint8Array(file.buffer, file.byteOffset, file.length);
  return new Worker(WORKER, {
    eval: true,
    workerData: { library: createRequire(import.meta.url).resolve("unpdf"), bytes, maxLength },
    transferList: [file.buffer as ArrayBuffer],
    resourceLimits: RESOURCE_LIMITS,
    execArgv: [],
    stdout: true,
    stderr: true,
  });
};

const read = Effect.fnUntraced(function* (file: InboundFile, maxLength: number): Effect.fn.Return<PdfText> {
  const bytes = yield* Effect.promise(() => readBytes(file));
  if (bytes.length > MAX_REPAIRED_BYTES && !bytes.includes("startxref", -INDEX_WITHIN_BYTES))
    return { text: "", problem: DAMAGED };
  let text = "";
  const problem = yield* Effect.acquireUseRelease(
    Effect.sync(() => startWorker(bytes, maxLength)),
    (worker) =>
      Effect.async<string | undefined>((resume) => {
        const overLimit = (): void => resume(Effect.succeed(TOO_COMPLEX));
        worker.on("error", overLimit).on("exit", overLimit);
        worker.on("message", (message: string | boolean) => {
          if (typeof message === "string") text += message;
          else resume(Effect.succeed(message ? undefined : DAMAGED));
        });
      }).pipe(
        Effect.timeout(TIME_LIMIT),
        Effect.orElseSucceed(() => TOO_COMPLEX),
      ),
    (worker) => Effect.promise(() => worker.terminate()),
  );
  return { text: text.trim(), problem };
});

/** A file stays on disk until a reader is free, and its turn holds no slot meanwhile. */
export const pdfText = Effect.fnUntraced(function* (file: InboundFile, maxLength: number): Effect.fn.Return<PdfText> {
  const gotReader = yield* Effect.makeLatch(false);
  const inTurn = readers.withPermits(1)(Effect.zipRight(gotReader.open, read(file, maxLength)));
  const givesUp = Effect.flatMap(Effect.timeoutOption(gotReader.await, WAIT_LIMIT), ({ _tag }) =>
    _tag === "None" ? Effect.succeed<PdfText>({ text: "", problem: BUSY }) : Effect.never,
  );
  return yield* whileWaiting({ reason: "the text of a PDF", pausesTimeout: true }, Effect.raceFirst(inTurn, givesUp));
});
