import { expect, test } from "vitest";
import { charm, db, Scripted, web } from "./support.ts";

const agent = charm("agent", { subordinate: true, requires: { host: { interface: "juju-info", scope: "container" } } });

/** db/0 and web/0 on machine 0. */
function sharing() {
  const juju = new Scripted();
  juju.deploy(db);
  juju.deploy(web, { to: ["0"] });
  return juju.quiet();
}

test("they run one hook at a time, and one that is in error holds up no other", async () => {
  const juju = await sharing();
  juju.on("db", "update-status", () => 1);
  juju.updateStatus();
  const running = juju.start("db/0");
  expect(juju.start("web/0")).toBeUndefined();
  await running;
  expect((await juju.settle()).hooks("web/0")).toEqual(["update-status"]);
});

test("a port belongs to one of them, until that one goes", async () => {
  const juju = await sharing();
  const open = () => juju.ask("web/0", ({ refusal }) => refusal("open-port 85"));
  await juju.inside("db/0", ({ ok }) => ok("open-port 80-90"));
  expect(await open()).toMatch(/^1 .*conflicts with 80-90\/tcp \(unit "db\/0"\)/);
  juju.removeUnit("db/0");
  await juju.settle();
  expect([await open(), juju.view.machine("0").units]).toEqual(["0 ", ["web/0"]]);
});

test("each principal has a subordinate of its own, which goes with it alone", async () => {
  const juju = await sharing();
  juju.deploy(agent);
  for (const principal of ["db", "web"]) juju.integrate("agent", principal);
  const { subordinates } = (await juju.settle()).view.unit("web/0");
  expect(juju.view.machine("0").units).toHaveLength(4);
  juju.removeUnit("db/0");
  expect((await juju.settle()).view.machine("0").units).toEqual(["web/0", ...subordinates]);
});

test("a subordinate cannot read the bag of another principal on its machine", async () => {
  const juju = await sharing();
  juju.addUnits("db", { to: ["0"] });
  juju.deploy(agent);
  const id = juju.integrate("agent", "db");
  const [own] = (await juju.settle()).view.unit("db/0").subordinates;
  const codes = await juju.ask(own, ({ tool }) =>
    ["db/0", "db/1"].map((unit) => tool(`relation-get -r${id} - ${unit}`).code),
  );
  expect(codes).toEqual([0, 1]);
});

test("a power cut takes the leases of all, and each starts again", async () => {
  const juju = await sharing();
  for (const application of ["db", "web"]) juju.addUnits(application);
  (await juju.quiet()).powerOff("0");
  expect(juju.view.applications().map(({ leader }) => leader)).toEqual(["db/1", "web/1"]);
  juju.powerOn("0");
  await juju.settle();
  expect([juju.hooks("db/0")[0], juju.hooks("web/0")[0]]).toEqual(["start", "start"]);
});

test("forcing one out kills no hook of another", async () => {
  const juju = await sharing();
  juju.on("web", "update-status", () => juju.removeUnit("db/0", { force: true, noWait: true }));
  juju.fire("web/0", "update-status");
  expect([(await juju.start("web/0")).exit, juju.view.machine("0").units]).toEqual([0, ["web/0"]]);
});

test("two cannot mount their storage on one folder", async () => {
  const storing = (name, location) => charm(name, { storage: { data: { type: "filesystem", location } } });
  const juju = await sharing();
  expect(() => juju.deploy(storing("twins", "/srv"), { to: ["0", "0"] })).toThrow("cannot both mount");
  juju.deploy(storing("first", "/srv"), { to: ["0"] });
  expect(() => juju.deploy(storing("second", "/srv/inner"), { to: ["0"] })).toThrow("overlaps that of storage data/0");
  juju.deploy(storing("second", "/srv2"), { to: ["0"] });
  expect(juju.view.machine("0").units).toEqual(["db/0", "web/0", "first/0", "second/0"]);
});
