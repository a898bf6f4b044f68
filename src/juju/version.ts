/** The numbers of `3.6.11`, `3.6.11.1` or `3.6`. A pre-release, such as `4.0-beta7`, counts as its `.0`. */
const numbersOf = (version: string) => (/^\d+(\.\d+)*/.exec(version)?.[0] ?? "0").split(".").map(Number);

/** Whether one version of Juju is older than another. */
export function isBefore(version: string, other: string): boolean {
  const own = numbersOf(version);
  const differences = numbersOf(other).map((number, index) => (own[index] ?? 0) - number);
  return (differences.find((difference) => difference !== 0) ?? 0) < 0;
}
