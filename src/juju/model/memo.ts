/** Runs `load` on the first call only. Each hook tool is a process, so nothing is asked twice in one hook. */
export function once<T>(load: () => Promise<T>): () => Promise<T> {
  let result: Promise<T> | undefined;
  return () => {
    result ??= load();
    return result;
  };
}

/** `once`, for each key. */
export function oncePer<K, T>(load: (key: K) => T): (key: K) => T {
  const results = new Map<K, T>();
  return (key) => {
    if (!results.has(key)) results.set(key, load(key));
    return results.get(key) as T;
  };
}
