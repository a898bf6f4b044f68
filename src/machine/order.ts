/** By code unit, so that what is written is the same in every locale. */
export const compareText = (a: string, b: string): number => Number(a > b) - Number(a < b);

/** 3.5.9 comes before 3.5.13. `localeCompare` can do that too, but its first call costs a hook 10 ms. */
export const compareVersions = (a: string, b: string): number => compareText(padded(a), padded(b));

const padded = (version: string) => version.replace(/\d+/g, (digits) => digits.padStart(20, "0"));

export const sortedByKey = <T>(entries: Iterable<readonly [string, T]>): (readonly [string, T])[] =>
  [...entries].sort(([a], [b]) => compareText(a, b));

/** An object whose JSON does not depend on the order in which its entries were found. */
export const sortedObject = <T>(entries: Iterable<readonly [string, T]>): Record<string, T> =>
  Object.fromEntries(sortedByKey(entries));
