// Meta sends each item of an album as a message of its own, and marks none. The first sign of one is its second item.
import { type InboundEvent, setBounded } from "../../../sdk/index.js";

/** Meta's times are in whole seconds. */
const ITEM_GAP_MS = 2000;
const MAX_REMEMBERED = 1000;

/** Makes a function that gives an `albumId` to a picture or a video which closely follows its sender's last. */
export const makeAlbumMarker = (): ((event: InboundEvent) => InboundEvent) => {
  const latest = new Map<string, { readonly albumId: string; readonly at: number }>();
  return (event) => {
    if (event.kind !== "message" || !event.message.mayBeAlbumItem) return event;
    const { id, target, sender, timestamp: at = 0 } = event.message;
    const key = `${target.id} ${sender.id}`;
    const last = latest.get(key);
    const albumId = last && Math.abs(at - last.at) <= ITEM_GAP_MS ? last.albumId : id;
    setBounded(latest, key, { albumId, at }, MAX_REMEMBERED);
    return albumId === id ? event : { ...event, message: { ...event.message, albumId } };
  };
};
