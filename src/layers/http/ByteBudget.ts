/** One holder's share of a budget. */
export interface Lease {
  /** Takes more bytes, and evicts the oldest holders if it must. It may evict this one. */
  readonly take: (bytes: number) => void;
  /** Keeps its bytes, and can no longer be evicted. */
  readonly pin: () => void;
  readonly release: () => void;
}

export interface ByteBudget {
  /** An evicted lease is released, and its holder must drop its bytes. */
  readonly lease: (onEvicted: () => void) => Lease;
}

/**
 * Memory that is shared by peers who may be slow on purpose. Evicting the oldest, where refusing the newest would be
 * simpler, means that slow peers cannot keep a quick one out.
 */
export const makeByteBudget = (limit: number): ByteBudget => {
  const evictable = new Set<() => void>();
  let used = 0;
  return {
    lease: (onEvicted) => {
      let held: number | undefined = 0;
      const release = (): void => {
        evictable.delete(evict);
        used -= held ?? 0;
        held = undefined;
      };
      const evict = (): void => {
        release();
        onEvicted();
      };
      evictable.add(evict);
      return {
        release,
        pin: () => void evictable.delete(evict),
        take: (bytes) => {
          if (held === undefined) return;
          held += bytes;
          used += bytes;
          for (const evictOldest of evictable) {
            if (used <= limit) return;
            evictOldest();
          }
        },
      };
    },
  };
};
