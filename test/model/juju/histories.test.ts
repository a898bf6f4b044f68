import fc from "fast-check";
import { expect, test } from "vitest";
import { JujuError, VirtualClock } from "../../../src/testing/index.ts";
import { charm, ring, Scripted } from "./support.ts";

const { peers } = ring.metadata;
const charms = [
  charm("db", { provides: { db: { interface: "sql" } }, peers }),
  charm("web", {
    requires: { db: { interface: "sql" } },
    provides: { host: { interface: "host", scope: "container" } },
  }),
  charm("agent", { subordinate: true, requires: { host: { interface: "host", scope: "container" } }, peers }),
];
const pick = (items, n) => items[n % items.length]?.id ?? "none";
const pair = (n) => (n % 2 ? ["db", "web"] : ["agent:host", "web"]);
const forcing = (n) => ({ force: n % 5 < 2, noWait: n % 5 === 0 });
const clock = new VirtualClock();
const operations = [
  (juju, n) => juju.deploy(charms[n % 3]),
  (juju, n) => juju.addUnits(pick(juju.view.applications(), n)),
  (juju, n) => juju.removeUnit(pick(juju.view.units(), n), forcing(n)),
  (juju, n) => n % 3 || juju.removeApplication(pick(juju.view.applications(), n / 3), forcing(n)),
  (juju, n) => juju.integrate(...pair(n)),
  (juju, n) => juju.removeRelation(...pair(n), forcing(n)),
  () => clock.advance(60_000),
  (juju, n) => juju.setLeader(pick(juju.view.units(), n)),
  (juju, n) => juju.powerOff(pick(juju.view.machines(), n)),
  (juju, n) => juju.failNextCommit(pick(juju.view.units(), n)),
  (juju, n) => juju.refresh(charms[n % 3].metadata.name, charms[n % 3]),
];

async function recover(juju) {
  for (const { id } of juju.view.machines()) juju.powerOn(id);
  for (let failed = [undefined]; failed.length > 0; ) {
    failed = (await juju.settle()).view.units().filter(({ failedHook }) => failedHook);
    for (const { id } of failed) juju.resolved(id);
  }
}

async function expectAgreement(juju) {
  const { view } = juju;
  expect([...view.units(), ...view.relations(), ...view.applications()].filter(({ dying }) => dying)).toEqual([]);
  for (const { units, leader } of view.applications()) expect(units.length === 0 || units.includes(leader)).toBe(true);
  for (const { id, ends, scope } of view.relations()) {
    for (const [index, end] of ends.entries()) {
      for (const unit of view.units(end.application)) {
        const visible = view
          .units(ends.at(index - 1).application)
          .filter((other) => other.id !== unit.id && (scope === "global" || other.machine === unit.machine));
        const listed = await juju.ask(unit.id, ({ json }) => json(`relation-list -r${id}`));
        expect(listed).toEqual(visible.map((other) => other.id).sort());
        if (scope === "container") expect(listed).toHaveLength(1);
      }
    }
  }
}

test("after any history, every unit sees exactly the units that exist, and everything can be removed", async () => {
  const step = fc.tuple(fc.nat(operations.length - 1), fc.nat(60), fc.nat(12));
  const property = fc.asyncProperty(fc.nat(), fc.array(step, { maxLength: 30, size: "max" }), async (seed, steps) => {
    const juju = new Scripted({ seed, now: () => clock.now() });
    for (const each of charms) juju.deploy(each);
    for (const n of [0, 1]) juju.integrate(...pair(n));
    for (const [operation, n, hooks] of steps) {
      for (let count = 0; count < hooks; count++) await juju.start();
      try {
        operations[operation](juju, n);
      } catch (error) {
        if (!(error instanceof JujuError)) throw error;
      }
    }
    await recover(juju);
    await expectAgreement(juju);
    for (const { id } of juju.view.applications()) juju.removeApplication(id);
    await recover(juju);
    expect([juju.view.applications(), juju.view.relations(), juju.view.machines()]).toEqual([[], [], []]);
  });
  await fc.assert(property, { numRuns: 200, seed: 1 });
});
