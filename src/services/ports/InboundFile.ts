import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type * as Stream from "effect/Stream";
import type { DeliveryError } from "../../domain/message/Failure.js";

/** A downloaded file. Unless it is small it is on disk, and can be read until its turn ends. */
export interface InboundFile {
  readonly size: number;
  /** Reads it from the start, a piece at a time. Given `into`, each piece may overwrite the one before it there. */
  readonly chunks: (into?: Buffer) => AsyncIterable<Uint8Array>;
}

/** What a channel's `download` gives: a file from `streamDownload`, or bytes that it had to hold in memory. */
export type Downloaded = InboundFile | Uint8Array;

export interface FileSpoolService {
  /** Fails once the body has passed `maxBytes`. */
  readonly write: (
    body: Stream.Stream<Uint8Array, DeliveryError>,
    maxBytes: number,
  ) => Effect.Effect<InboundFile, DeliveryError>;
}

/** Temporary storage for a turn's files. The core provides it to a channel's `download`. */
export class FileSpool extends Context.Tag("waybill/FileSpool")<FileSpool, FileSpoolService>() {}
