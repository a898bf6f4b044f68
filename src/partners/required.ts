/** Throws if there is no value. In a daemon that is starting, the start then fails, as the real one's would. */
export function required<T>(value: T | undefined, what: string): T {
  if (value === undefined) throw new Error(`There is no ${what}`);
  return value;
}
