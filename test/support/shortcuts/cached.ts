/** Remembers what a pure function of JSON values returned. */
export function cached(compute) {
  const results = new Map();
  return (...args) => {
    const key = JSON.stringify(args);
    if (results.size > 5000) results.clear();
    if (!results.has(key)) results.set(key, compute(...args));
    return results.get(key);
  };
}
