import type * as Effect from "effect/Effect";
import type { DeliveryError } from "../../sdk/index.js";
import type { MatrixApi, Self } from "./api.js";
import type { Content, RoomEvent } from "./events.js";
import type { Rooms } from "./rooms.js";
import type { Sync } from "./timeline.js";

interface Undecrypted {
  readonly reason: string;
  /** Its room key has not arrived, but still may. */
  readonly awaitsKey: boolean;
}

/** End-to-end encryption for one device. Keys are stored before anything that depends on them is sent. */
export interface Cipher {
  /** Takes in the keys and device changes that a sync brought. */
  readonly absorb: (sync: Sync) => Effect.Effect<void, DeliveryError>;
  readonly decrypt: (room: string, event: RoomEvent) => Effect.Effect<RoomEvent | Undecrypted, DeliveryError>;
  /** Shares the room's key with whoever lacks it, and gives the content of an `m.room.encrypted` event. */
  readonly encrypt: (room: string, type: string, content: Content) => Effect.Effect<Content, DeliveryError>;
  /** `keys` goes into the event's `file`. */
  readonly encryptFile: (file: Blob) => Effect.Effect<{ readonly data: Blob; readonly keys: Content }, DeliveryError>;
}

/** State that is valid only during one run of the sync loop, which keeps it current. */
export interface Session {
  readonly api: MatrixApi;
  readonly self: Self;
  readonly rooms: Rooms;
  /** A string gives the reason that encryption is unavailable, and the remedy. */
  readonly cipher: Cipher | string;
}
