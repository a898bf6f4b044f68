const GOLDEN_RATIO = (1 + Math.sqrt(5)) / 2;

/** A unit's own moment in a period, from 0 to `length` - 1. Units whose numbers are close are always far apart. */
export function staggered(unit: string, length: number): number {
  const number = Number(unit.slice(unit.indexOf("/") + 1));
  return Math.floor((((number + 1) * GOLDEN_RATIO) % 1) * length);
}

/** `HH:MM:SS`, from the seconds since midnight. */
export const timeOfDay = (seconds: number): string => new Date(seconds * 1000).toISOString().slice(11, 19);
