import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { Blobs } from "../../services/ports/store/Blobs.js";

export const MemoryBlobs: Layer.Layer<Blobs> = Layer.sync(Blobs, () => {
  const blobs = new Map<string, { readonly content: Blob; readonly storedAt: number }>();
  return {
    put: (id, content) => Effect.map(Clock.currentTimeMillis, (storedAt) => blobs.set(id, { content, storedAt })),
    open: (id) => Effect.sync(() => blobs.get(id)?.content),
    remove: (id) => Effect.sync(() => blobs.delete(id)),
    list: Effect.sync(() => Array.from(blobs, ([id, { storedAt }]) => ({ id, storedAt }))),
  };
});
