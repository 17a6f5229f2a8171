/** Sets a key, and drops the oldest one if the map then has more than `capacity`. */
export const setBounded = <K, V>(map: Map<K, V>, key: K, value: V, capacity: number): void => {
  if (map.set(key, value).size > capacity) map.delete(map.keys().next().value as K);
};
