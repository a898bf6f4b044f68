/** By code unit, so that what is written is the same in every locale. */
export const compareText = (a: string, b: string): number => Number(a > b) - Number(a < b);

export const sortedByKey = <T>(entries: Iterable<readonly [string, T]>): (readonly [string, T])[] =>
  [...entries].sort(([a], [b]) => compareText(a, b));

/** An object whose JSON does not depend on the order in which its entries were found. */
export const sortedObject = <T>(entries: Iterable<readonly [string, T]>): Record<string, T> =>
  Object.fromEntries(sortedByKey(entries));
