import { expect, test } from "vitest";
import { doctorActionsOf } from "../../../src/juju/doctor.ts";
import { blocked, defineCharm } from "../../../src/juju/index.ts";
import { CHARMS } from "../../../src/partners/cluster.ts";
import { Harness, on } from "../../../src/testing/index.ts";
import { changesIn } from "../../support/doctor.ts";

function harnessWith(checks, rest = {}) {
  const actions = doctorActionsOf(async () => ({ checks }));
  return new Harness(defineCharm({ name: "patient", summary: "s", description: "d", steps: [], actions, ...rest }));
}

test("a check that throws hides no other, and a consequence is left out", async () => {
  const cause = ({ found }) => found({ cause: "The cause", mend: "juju mend" });
  const { results } = await harnessWith({
    broken: () => JSON.parse("{"),
    consequence: async ({ given, found }) => found({ cause: `After ${await given(cause)}`, mend: "" }),
    cause,
  }).run(on.action("doctor"));
  expect(results).toMatchObject({ count: "2", skipped: "consequence" });
  expect(results.report.split("\n")).toEqual([
    expect.stringMatching(/^The check of broken could not finish: /),
    "The cause. Mend: juju mend",
  ]);
});

test("each probe has a deadline", async () => {
  const harness = harnessWith({
    async slow({ host }) {
      await host.run("sleep", []);
      await host.request({ method: "GET", url: "http://127.0.0.1:1", timeoutMs: 60_000 });
    },
  });
  const deadlines = [];
  harness.host.onCommand("sleep", (_, { timeoutMs }) => void deadlines.push(timeoutMs));
  harness.host.onRequest(({ timeoutMs }) => deadlines.push(timeoutMs) && { status: 200, body: "" });
  await harness.run(on.action("doctor"));
  expect(deadlines).toEqual([5000, 5000]);
});

test("it runs on a unit that a guard stops, and passes the guard's word on", async () => {
  const guard = () => Promise.reject(blocked("Cannot take over", { mend: "juju refresh patient --switch patient" }));
  const harness = harnessWith({}, { guards: [guard] });
  const run = await harness.run(on.action("doctor"), (await harness.run(on.upgradeCharm())).state);
  expect(run.results.report).toBe(
    "patient/0 is blocked: Cannot take over. Mend: juju refresh patient --switch patient",
  );
  expect(changesIn(run)).toEqual([]);
});

test.each([
  ["ca", ["authority"]],
  ["etcd", ["certificates"]],
  ["lb", ["certificates-relation"]],
  ["cp", ["certificates-relation", "container-runtime-relation", "cni-relation", "etcd"]],
  ["w", ["certificates-relation", "kube-control-relation", "container-runtime-relation", "cni-relation"]],
])("on a bare machine, %s lacks only what it is to be given", async (name, checks) => {
  const relations = name === "etcd" ? [{ endpoint: "cluster" }] : [];
  const run = await new Harness(CHARMS[name]).run(on.action("doctor"), { leader: true, relations });
  expect(Object.values(run.results.faults)).toMatchObject(
    checks.map((check) => ({ check, mend: expect.stringMatching(/^juju /) })),
  );
  expect(changesIn(run)).toEqual([]);
});
