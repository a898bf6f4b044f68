/** Remembers what a pure function of JSON values returned. */
export function cached(compute) {
  const [byText, byJson] = [new Map(), new Map()];
  return (...args) => {
    // A lone string, which may be a whole file, is its own key.
    const isText = args.length === 1 && typeof args[0] === "string";
    const [results, key] = isText ? [byText, args[0]] : [byJson, JSON.stringify(args)];
    if (results.size > 5000) results.clear();
    if (!results.has(key)) results.set(key, compute(...args));
    return results.get(key);
  };
}
