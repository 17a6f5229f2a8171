export interface Timer<Value> {
  readonly key: string;
  readonly at: number;
  readonly value: Value;
}

/** Timers by key, earliest first. Each costs one small object, where a sleeping fiber would cost a few kilobytes. */
export interface TimerQueue<Value> {
  readonly size: () => number;
  readonly get: (key: string) => Timer<Value> | undefined;
  readonly set: (key: string, at: number, value: Value) => void;
  readonly delete: (key: string) => void;
  readonly earliest: () => Timer<Value> | undefined;
}

interface Entry<Value> extends Timer<Value> {
  position: number;
}

/** A binary heap in which each entry knows its position, so that any of them can be removed. */
export const makeTimerQueue = <Value>(): TimerQueue<Value> => {
  const heap: Array<Entry<Value>> = [];
  const byKey = new Map<string, Entry<Value>>();

  const swap = (a: Entry<Value>, b: Entry<Value>): void => {
    [a.position, b.position] = [b.position, a.position];
    heap[a.position] = a;
    heap[b.position] = b;
  };

  const restoreOrder = (entry: Entry<Value>): void => {
    while (true) {
      const parent = entry.position > 0 ? heap[(entry.position - 1) >> 1] : undefined;
      const [left, right] = [heap[2 * entry.position + 1], heap[2 * entry.position + 2]];
      const child = left && right && right.at < left.at ? right : left;
      if (parent && entry.at < parent.at) swap(entry, parent);
      else if (child && child.at < entry.at) swap(entry, child);
      else return;
    }
  };

  const remove = (key: string): void => {
    const [entry, last] = [byKey.get(key), heap.at(-1)];
    if (entry === undefined || last === undefined) return;
    byKey.delete(key);
    swap(entry, last);
    heap.pop();
    if (last !== entry) restoreOrder(last);
  };

  return {
    size: () => heap.length,
    get: (key) => byKey.get(key),
    earliest: () => heap[0],
    delete: remove,
    set: (key, at, value) => {
      remove(key);
      const entry = { key, at, value, position: heap.length };
      byKey.set(key, entry);
      heap.push(entry);
      restoreOrder(entry);
    },
  };
};
