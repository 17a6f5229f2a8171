// A PDF's text. Few servers read PDFs themselves, and some drop them without a word.
import { createRequire } from "node:module";
import { Worker } from "node:worker_threads";
import * as Effect from "effect/Effect";

const TIME_LIMIT = "20 seconds";
const MEMORY_LIMIT_MB = 256;

/** The file is a stranger's, so it is parsed on a thread that can be stopped, and whose memory is limited. */
const WORKER = `
const { parentPort, workerData: { library, bytes, maxLength } } = require("node:worker_threads");
require(library).getDocumentProxy(bytes, { verbosity: 0, isEvalSupported: false }).then(async (pdf) => {
  let text = "";
  for (let page = 1; page <= pdf.numPages && text.length <= maxLength; page++) {
    const { items } = await (await pdf.getPage(page)).getTextContent();
    text += items.map((item) => (item.str ?? "") + (item.hasEOL ? "\\n" : "")).join("") + "\\n\\n";
  }
  parentPort.postMessage(text.trim());
});`;

const twoAtATime = Effect.unsafeMakeSemaphore(2).withPermits(1);

/** It stops at the page that passes `maxLength`. It is empty for a scan, and for a file that cannot be read. */
export const pdfText = (file: Uint8Array, maxLength: number): Effect.Effect<string> =>
  Effect.acquireUseRelease(
    Effect.sync(() => {
      const workerData = {
        library: createRequire(import.meta.url).resolve("unpdf"),
        bytes: new Uint8Array(file),
        maxLength,
      };
      const resourceLimits = { maxOldGenerationSizeMb: MEMORY_LIMIT_MB };
      return new Worker(WORKER, { eval: true, workerData, resourceLimits, execArgv: [], stdout: true, stderr: true });
    }),
    (worker) =>
      Effect.async<string>((resume) => {
        const nothing = (): void => resume(Effect.succeed(""));
        worker
          .on("message", (text: string) => resume(Effect.succeed(text)))
          .on("error", nothing)
          .on("exit", nothing);
      }).pipe(
        Effect.timeout(TIME_LIMIT),
        Effect.orElseSucceed(() => ""),
      ),
    (worker) => Effect.promise(() => worker.terminate()),
  ).pipe(twoAtATime);
