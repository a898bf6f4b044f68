/** Remembers what a pure function of JSON values returned. */
export function cached(compute) {
  const [byText, byJson] = [new Map(), new Map()];
  return (...args) => {
    // A lone string, which may be a whole file, is its own key.
    const isText = args.length === 1 && typeof args[0] === "string";
    const results = isText ? byText : byJson;
    const key = isText ? args[0] : JSON.stringify(args);
    let result = results.get(key);
    if (result !== undefined || results.has(key)) return result;
    if (results.size > 5000) results.clear();
    result = compute(...args);
    results.set(key, result);
    return result;
  };
}
