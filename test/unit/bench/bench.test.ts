import { expect, test } from "vitest";
import { parseAuditLog } from "../../../bench/controller/audit.ts";
import { parseReport } from "../../../bench/controller/stopwatch.ts";
import { bytesSet } from "../../../bench/controller/tool-calls.ts";
import { chart } from "../../../bench/report/chart.ts";
import { condense } from "../../../bench/report/detail.ts";
import { table } from "../../../bench/report/table.ts";
import { costOf, median, summarize } from "../../../bench/results.ts";
import { selectScenarios } from "../../../bench/targets.ts";

const cost = { ms: 100, processes: 10, requests: 1, relationBytes: 0, restarts: 0, peakMiB: 60, hooksWoken: 1 };
const row = (subject, workers, ...changes) =>
  summarize(
    { subject, scenario: "idle-leader", workers },
    changes.map((change) => ({ ...cost, ...change })),
    [{ ms: 25, peakMiB: 40 }],
  );

test("the stopwatch's report gives time, memory and processes, and must be whole", () => {
  expect(parseReport("started is-leader \nstarted (a fork)\nended 1500 2048\n")).toEqual({
    ms: 1.5,
    peakMiB: 2,
    processes: ["is-leader", "(a fork)"],
  });
  expect(() => parseReport("started is-leader\n")).toThrow("incomplete");
});

test("requests of Kubernetes' own daemons are not a hook's", () => {
  const event = (userAgent) =>
    JSON.stringify({
      verb: "get",
      requestURI: "/api",
      userAgent,
      requestReceivedTimestamp: "1970-01-01T00:00:01.002Z",
    });
  const log = [event(undefined), event("kubelet/v1.34.0"), event("kubectl/v1.34.0"), '{"verb":'].join("\n");
  expect(parseAuditLog(log)).toEqual(Array(2).fill({ at: 1002, line: "get /api" }));
});

test("settings count whether they come as arguments, on stdin or in a file", () => {
  const size = (...argv) => bytesSet(["-r", "peer:1", ...argv], "é", () => "four");
  expect([size("a=b"), size("--file", "-"), size("--file=/tmp/f"), size("--app")]).toEqual([3, 2, 4, 0]);
});

test("a row has medians, but the most restarts of any run, on any unit", () => {
  expect([median([3, 1, 2]), median([10, 1, 2, 4])]).toEqual([2, 3]);
  expect(row("ours", 3, { ms: 900, restarts: 1 }, {}, {})).toMatchObject({ ms: 100, starts: 4, restarts: 1 });

  const hook = { ms: 5, peakMiB: 9, processes: ["a"], requests: [], relationBytes: 0, restarts: [] };
  const woken = [hook, hook, { ...hook, restarts: ["kubelet"] }];
  expect(costOf({ measured: [hook, hook], woken })).toMatchObject({ ms: 10, peakMiB: 9, processes: 2, restarts: 1 });
  expect(() => costOf({ scenario: "hear", measured: [], woken })).toThrow("did not run");
});

test("the table marks a missed target, and compares a peer at the same size", () => {
  const lines = table([row("peer", 3, { ms: 2000 }), row("ours", 1000, { ms: 75 }), row("ours", 3, {})]).split("\n");
  expect(lines[2]).toContain("! 4.0 (3.5)");
  expect(lines[3]).toMatch(/\| +3\.0 \(3\.5\)/);
  expect(lines[4]).toMatch(/\(peer\).* 20\.0 \|$/);
});

test("the chart has a line for each series in each panel, even with one size or no processes", () => {
  const svg = chart([row("ours", 3, { processes: 0 }), row("peer", 3, { ms: 4000 })]);
  expect(svg.match(/<polyline/g)).toHaveLength(4);
  expect(svg).not.toMatch(/NaN|Infinity/);
});

test("long lists are counted by shape", () => {
  const lines = Array.from({ length: 50 }, (_, index) => `relation-get - worker/${index}`);
  expect(condense([...lines, "is-leader"])).toEqual(["50 x relation-get - worker/#", "1 x is-leader"]);
});

test("scenarios are chosen by the start of their names", () => {
  expect(selectScenarios(["take", "idle-e"])).toEqual(["idle-easyrsa", "idle-etcd", "takeover"]);
  expect(() => selectScenarios(["nap"])).toThrow('"nap" is none of');
});
