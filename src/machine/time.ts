export const HOUR_MS = 3_600_000;
export const DAY_MS = 24 * HOUR_MS;

/** `YYYYMMDDhhmmss` in UTC, for a file's name. */
export const stampOf = (time: Date): string => time.toISOString().replace(/\D/g, "").slice(0, 14);
