import { expect, test } from "vitest";
import { parseStarts } from "../../../lab/src/machines/journal.ts";

const started = (unit, microseconds) =>
  `${JSON.stringify({ UNIT: unit, _SOURCE_REALTIME_TIMESTAMP: String(microseconds), _PID: "1" })}\n`;

test("every start of a service between the two moments is reported, and nothing else", () => {
  const journal = [
    started("early.service", 999_999),
    started("nginx.service", 1_000_000),
    started("snap.kubectl.kubectl.1234.scope", 1_200_000),
    started("nginx.service", 2_000_999),
    started("late.service", 2_001_000),
  ];
  expect(parseStarts(journal.join(""), 1000, 2000)).toEqual([
    { unit: "nginx.service", at: 1000 },
    { unit: "nginx.service", at: 2000 },
  ]);
  expect(parseStarts("", 1000, 2000)).toEqual([]);
});
