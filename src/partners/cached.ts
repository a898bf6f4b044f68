/** Remembers what a pure function of JSON values returned. */
export function cached<Args extends unknown[], Result>(compute: (...args: Args) => Result): (...args: Args) => Result {
  const [byText, byJson] = [new Map<string, { result: Result }>(), new Map<string, { result: Result }>()];
  return (...args) => {
    // A lone string, which may be a whole file, is its own key.
    const text = args.length === 1 && typeof args[0] === "string" ? args[0] : undefined;
    const results = text === undefined ? byJson : byText;
    const key = text ?? JSON.stringify(args);
    const known = results.get(key);
    if (known) return known.result;
    if (results.size > 5000) results.clear();
    const result = compute(...args);
    results.set(key, { result });
    return result;
  };
}
