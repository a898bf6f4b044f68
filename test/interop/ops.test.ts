/** The same scenarios on the real ops.testing and on the Harness. It needs no root and no lab. */
import { readFileSync } from "node:fs";
import { execa } from "execa";
import { beforeAll, expect, test } from "vitest";
import { play, probeOf } from "./ops/probe.ts";
import { ALIKE, DIFFERENT } from "./ops/scenarios.ts";
import { pythonPackages } from "./support/supplies.ts";

const scenarios = Object.entries({ ...ALIKE, ...DIFFERENT });
const only = (outcome, wanted) => Object.fromEntries(Object.keys(wanted).map((key) => [key, outcome[key] ?? outcome]));

let onOps;
beforeAll(async () => {
  const input = JSON.stringify({ description: probeOf().description, scenarios: scenarios.map(([, each]) => each) });
  const env = { PYTHONPATH: await pythonPackages("ops") };
  const { stdout } = await execa("python3", [`${import.meta.dirname}/ops/probe.py`], { input, env });
  onOps = new Map(JSON.parse(stdout).map((outcome, index) => [scenarios[index][0], outcome]));
});

test.each(scenarios)("%s", async (name, scenario) => {
  const { shows, ops = shows } = scenario;
  expect({ ours: only(await play(scenario), shows), ops: only(onOps.get(name), ops) }).toEqual({ ours: shows, ops });
});

test("the manual lists each difference, and no other", () => {
  const page = readFileSync(new URL("../../docs/reference/test-kit.md", import.meta.url), "utf8");
  const [, section] = /^## Beside ops.testing$(.*?)^## /ms.exec(page);
  const rows = [...section.matchAll(/^\| (.*?) \|/gm)].map(([, name]) => name);
  expect(rows.slice(1)).toEqual(Object.keys(DIFFERENT));
});
