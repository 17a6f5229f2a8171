// The long connection's protobuf frames. An event can come in several.

import * as Either from "effect/Either";
import protobuf from "protobufjs/light.js";
import { setBounded } from "../../sdk/index.js";

export const CONTROL = 0;

export interface Frame {
  /** 64-bit values that are only echoed back. */
  readonly SeqID: unknown;
  readonly LogID: unknown;
  readonly service: number;
  readonly method: number;
  readonly headers: ReadonlyArray<{ readonly key: string; readonly value: string }>;
  readonly payload?: Uint8Array;
}

const FrameType = protobuf.Root.fromJSON({
  nested: {
    Header: { fields: { key: { id: 1, type: "string" }, value: { id: 2, type: "string" } } },
    Frame: {
      fields: {
        SeqID: { id: 1, type: "uint64", rule: "required" },
        LogID: { id: 2, type: "uint64", rule: "required" },
        service: { id: 3, type: "int32", rule: "required" },
        method: { id: 4, type: "int32", rule: "required" },
        headers: { id: 5, type: "Header", rule: "repeated" },
        payloadEncoding: { id: 6, type: "string" },
        payloadType: { id: 7, type: "string" },
        payload: { id: 8, type: "bytes" },
        LogIDNew: { id: 9, type: "string" },
      },
    },
  },
}).lookupType("Frame");

export const encodeFrame = (frame: Frame): Uint8Array => FrameType.encode(frame).finish();

export const decodeFrame = (bytes: Uint8Array): Frame | undefined =>
  Either.getOrUndefined(Either.try(() => FrameType.toObject(FrameType.decode(bytes), { arrays: true }) as Frame));

export const headerOf = ({ headers }: Frame, name: string): string | undefined =>
  headers.find(({ key }) => key === name)?.value;

/** An event whose pieces never all came is not acknowledged, and so is sent again whole. */
const MAX_UNFINISHED = 16;

/** Collects an event's frames, and returns its text when the last one arrives. */
export const makeAssembler = (): ((frame: Frame) => string | undefined) => {
  const unfinished = new Map<string | undefined, Map<number, Uint8Array>>();
  return (frame) => {
    const id = headerOf(frame, "message_id");
    const pieces = unfinished.get(id) ?? new Map<number, Uint8Array>();
    pieces.set(Number(headerOf(frame, "seq") ?? 0), frame.payload ?? new Uint8Array());
    if (pieces.size < Number(headerOf(frame, "sum") ?? 1)) {
      setBounded(unfinished, id, pieces, MAX_UNFINISHED);
      return undefined;
    }
    unfinished.delete(id);
    return Buffer.concat([...pieces].sort(([a], [b]) => a - b).map(([, piece]) => piece)).toString();
  };
};
