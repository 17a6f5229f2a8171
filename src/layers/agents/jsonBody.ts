// A JSON request body whose files are encoded as they are sent, so that neither they nor their base64 is held in memory.
import { randomUUID } from "node:crypto";
import type { InboundFile } from "../../services/ports/InboundFile.js";
import type { HttpBody } from "../../services/ports/transport/Http.js";

/** Stands, in a request, for the string `prefix` + the file in base64. */
export class Base64File {
  readonly file: InboundFile;
  readonly prefix: string;

  constructor(file: InboundFile, prefix = "") {
    this.file = file;
    this.prefix = prefix;
  }

  asDataUrl(mimeType: string): Base64File {
    return new Base64File(this.file, `data:${mimeType};base64,`);
  }
}

/** Base64 encodes three bytes at a time, so with a multiple of three nothing is carried from one piece to the next. */
const PIECE_BYTES = 3 * 64 * 1024;

/** It reads into one buffer and yields strings, because each new buffer brings the next full garbage collection nearer. */
async function* base64Of(file: InboundFile): AsyncGenerator<string> {
  let carried = Buffer.alloc(0);
  for await (const chunk of file.chunks(Buffer.allocUnsafe(Math.min(PIECE_BYTES, file.size)))) {
    const bytes =
      carried.length > 0 ? Buffer.concat([carried, chunk]) : Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length);
    const whole = bytes.length - (bytes.length % 3);
    carried = Buffer.from(bytes.subarray(whole));
    if (whole > 0) yield bytes.toString("base64", 0, whole);
  }
  if (carried.length > 0) yield carried.toString("base64");
}

export const jsonBody = (json: unknown): HttpBody => {
  const files: Array<InboundFile> = [];
  const marker = randomUUID();
  const text = JSON.stringify(json, (_, value: unknown) => {
    if (!(value instanceof Base64File)) return value;
    files.push(value.file);
    return value.prefix + marker;
  });
  if (files.length === 0) return { raw: text };
  const between = text.split(marker).map((piece) => Buffer.from(piece));
  const lengths = [...between.map(({ length }) => length), ...files.map(({ size }) => 4 * Math.ceil(size / 3))];
  return {
    length: lengths.reduce((sum, length) => sum + length),
    async *chunks() {
      for (const [index, piece] of between.entries()) {
        yield piece;
        const file = files[index];
        if (file) yield* base64Of(file);
      }
    },
  };
};
