import { DAY_MS, HOUR_MS } from "../machine/time.ts";

/** The items of a list as people type one: separated by spaces, commas or lines. */
export function words(text: string): string[] {
  return text.split(/[\s,]+/).filter(Boolean);
}

/** A parser for one of a few words, in any letter case. It gives the word as `choices` spells it. */
export function oneOf<const Choice extends string>(choices: readonly [Choice, Choice, ...Choice[]]) {
  return (text: string): Choice => {
    const choice = choices.find((each) => each.toLowerCase() === text.toLowerCase());
    if (choice === undefined)
      throw new Error(`"${text}" is not ${choices.slice(0, -1).join(", ")} or ${choices.at(-1)}`);
    return choice;
  };
}

/** A parser for text of one form. `what` completes "… is not", and shows a good value. */
export const matching = (form: Pick<RegExp, "test">, what: string) => (text: string) => {
  if (!form.test(text)) throw new Error(`"${text}" is not ${what}`);
  return text;
};

/** The same for a name in which letter case means nothing. It gives lower case. */
export const nameMatching = (form: Pick<RegExp, "test">, what: string) => (text: string) =>
  matching({ test: () => form.test(text.toLowerCase()) }, what)(text).toLowerCase();

export const numberWithin =
  (least: number, most: number, unit = "") =>
  (number: number) => {
    if (number < least || number > most) throw new Error(`${number} is not from ${least} to ${most} ${unit}`.trim());
    return number;
  };

/** Like `parseDuration`, between two durations. */
export const durationWithin = (least: string, most: string) => (text: string) => {
  const duration = parseDuration(text);
  if (duration < parseDuration(least) || duration > parseDuration(most))
    throw new Error(`"${text}" is not from ${least} to ${most}`);
  return duration;
};

const UNIT_MS: Readonly<Record<string, number>> = { s: 1000, m: 60_000, h: HOUR_MS, d: DAY_MS };
const DURATION = /^(0|(\d+([smhd]|(sec|second|min|minute|hr|hour|day)s?))+)$/;

/** Milliseconds, from text such as `90s`, `1h30m` or `7 days`. */
export function parseDuration(text: string): number {
  const compact = text.replace(/\s/g, "").toLowerCase();
  if (!DURATION.test(compact)) throw new Error(`"${text}" is not a duration (such as 90s, 1h30m or 7d)`);
  const parts = [...compact.matchAll(/(?<!\d)(\d+)([smhd])/g)];
  const duration = parts.reduce((total, [, count, unit = ""]) => total + Number(count) * (UNIT_MS[unit] ?? 0), 0);
  if (!Number.isSafeInteger(duration)) throw new Error(`"${text}" is too long a duration (such as 90s, 1h30m or 7d)`);
  return duration;
}

/** From `3` or `25%`: how many of so many units that is. A share is rounded down, but never to none. */
export function parseBatch(text: string): (units: number) => number {
  const [, digits, percent] = /^(\d{1,6})\s*(%?)$/.exec(text) ?? [];
  const amount = Number(digits);
  if (!(amount >= 1) || (percent && amount > 100))
    throw new Error(`"${text}" is not a number of units from 1, or a percentage up to 100 (such as 3 or 25%)`);
  return (units) => (percent ? Math.max(Math.floor((units * amount) / 100), 1) : amount);
}
