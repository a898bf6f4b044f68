/** The items of a list as people type one: separated by spaces, commas or lines. */
export function words(text: string): string[] {
  return text.split(/[\s,]+/).filter(Boolean);
}

const UNIT_MS: Readonly<Record<string, number>> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** Milliseconds, from text such as `90s`, `1h30m` or `7d`. */
export function parseDuration(text: string): number {
  const compact = text.replace(/\s/g, "").toLowerCase();
  if (!/^(0|(\d+[smhd])+)$/.test(compact)) throw new Error(`"${text}" is not a duration (such as 90s, 1h30m or 7d)`);
  const parts = [...compact.matchAll(/(\d+)([smhd])/g)];
  return parts.reduce((total, [, count, unit = ""]) => total + Number(count) * (UNIT_MS[unit] ?? 0), 0);
}
