import { describe, expect, test } from "vitest";
import { waiting } from "../../../src/index.ts";
import { consult, runMend, testFaults } from "../../support/mend.ts";
import { CONFIG, FACT, Shops, shopCharm, UNIT } from "./shop.ts";

const READY = "active: Ready";
const rolledBack = (reason) => `blocked: ${UNIT} failed on the new settings, and is back on the old: ${reason}`;

test("a good option reaches every unit, and then nothing restarts", async () => {
  const shops = await Shops.up(shopCharm(), 3);
  expect(await shops.configure("busy")).toHaveLength(3);
  expect([shops.modes, shops.statuses]).toEqual([Array(3).fill("busy"), Array(3).fill(READY)]);
  expect(await shops.later()).toEqual([]);
});

test.each(["simple", "notify", "forking"])("a bad option of a Type=%s service is tried on one unit", async (type) => {
  const shops = await Shops.up(shopCharm({ type }), 3);
  const [unit, ...others] = await shops.configure("crash");
  expect([others, shops.modes]).toEqual([[], ["calm", "calm", "calm"]]);
  const halted = `waiting: Not restarting, since ${unit} failed on the new settings`;
  expect(shops.statuses.sort()).toEqual([rolledBack("error: cannot start"), halted, halted]);
  expect(await shops.later(60 * 60_000)).toEqual([]);

  await runMend(shops, (await consult(shops, unit)).faults[0].mend);
  expect(shops.statuses).toEqual([READY, READY, READY]);
});

test("after one unit has come through, the rest have the turn a batch at a time", async () => {
  const shops = await Shops.up(shopCharm({ batch: 2 }), 5);
  const { model } = shops;
  const batches = new Set();
  model.configure("shop", { mode: "busy" });
  for (const { id } of model.view.units()) await model.step(id);
  while (await model.step()) {
    const grant = JSON.parse(model.view.relations("shop:peers")[0].ends[0].applicationData["charm.v1.turn"] ?? "{}");
    if (grant.unit) batches.add([grant, ...grant.others].map(({ unit }) => unit).join());
  }
  const sizes = [...batches].map((units) => units.split(",").length);
  expect([sizes[0], Math.max(...sizes), shops.modes]).toEqual([1, 2, Array(5).fill("busy")]);
});

test("a gate holds the restart, and the daemon runs on meanwhile", async () => {
  let isOpen = false;
  const gate = async () => {
    if (!isOpen) throw waiting("The others are busy");
  };
  const shops = await Shops.up(shopCharm({ gate }), 2);
  expect(await shops.configure("busy")).toEqual([]);
  expect(shops.statuses).toContain("waiting: The others are busy");
  isOpen = true;
  await shops.later();
  expect(shops.modes).toEqual(["busy", "busy"]);
});

test("a rollback goes to the last good options with today's facts", async () => {
  const shops = await Shops.up(shopCharm(), 2);
  await shops.configure("crash");
  for (const host of shops.hosts) host.disk.write(FACT, "db2");
  await shops.later();
  expect(shops.hosts.map(({ running }) => running)).toEqual(Array(2).fill({ mode: "calm", database: "db2" }));
  expect(shops.statuses).toContain(rolledBack("error: cannot start"));
});

describe("probation", () => {
  test("fails a daemon that answers and then exits", async () => {
    const shops = await Shops.up(shopCharm(), 2);
    expect(await shops.configure("brief")).toHaveLength(1);
    expect(shops.modes).toEqual(["calm", "calm"]);
    expect(shops.statuses).toContain(rolledBack("fatal: stale checkpoint"));
  });

  test("quotes only this start's log", async () => {
    const shops = await Shops.up();
    shops.hosts[0].systemd.crash(UNIT, "error: from last week");
    await shops.later();
    await shops.configure("deaf");
    expect(shops.statuses).toEqual([rolledBack(`see journalctl -u ${UNIT}`)]);
  });

  test("gives a daemon that was only slow one more try", async () => {
    const shops = await Shops.up();
    await shops.configure("deaf");
    const tries = [await shops.later(60_000), await shops.later(10 * 60_000), await shops.later(60 * 60_000)];
    expect([tries, shops.modes]).toEqual([[[], ["shop/0"], []], ["calm"]]);
  });
});

describe("a file with an owner", () => {
  test("has it from its one write, gets it back if it is lost, and keeps it through a rollback", async () => {
    const file = ({ mode }) => (mode === "calm" ? { owner: "shop" } : { owner: "root:staff", mode: 0o644 });
    const shops = await Shops.up(shopCharm({ file }));
    const [host] = shops.hosts;
    const seen = new Set();
    const look = () => {
      const { uid, gid, mode } = host.disk.stat(CONFIG);
      seen.add(`${JSON.parse(host.disk.read(CONFIG)).mode} ${uid}:${gid} ${mode.toString(8)}`);
    };
    const stop = host.onEffect(look);
    await shops.configure("crash");
    stop();
    expect([...seen]).toEqual(["calm 998:997 600", "crash 0:50 644"]);

    host.disk.chown(CONFIG, 0, 0);
    await shops.configure("calm");
    expect(host.disk.stat(CONFIG)).toMatchObject({ uid: 998, gid: 997, mode: 0o600 });
  });

  test("that the machine does not have blocks the unit", async () => {
    const shops = await Shops.up(shopCharm({ file: () => ({ owner: "sho" }) }));
    expect(shops.statuses).toEqual([`blocked: Cannot write ${CONFIG}: the machine has no user named "sho"`]);
  });
});

test.each([
  ["busy", "busy", READY],
  ["crash", "calm", rolledBack("error: cannot start")],
  ["brief", "calm", rolledBack("fatal: stale checkpoint")],
])("a hook that applies mode=%s may be killed at any effect", async (mode, outcome, status) => {
  for (let effect = 1, wasKilled = true; wasKilled; effect++) {
    const shops = await Shops.up();
    shops.hosts[0].killAt(effect);
    await shops.configure(mode, { retries: 1 });
    wasKilled = shops.model.trace.some(({ exit }) => exit === 137);
    expect([shops.modes, shops.statuses], `at effect ${effect}`).toEqual([[outcome], [status]]);
    expect(wasKilled || effect > 10).toBe(true);
  }
});

describe("faults", () => {
  const hostOf = ({ model }) => model.host("shop/0");
  testFaults(() => Shops.up(), {
    "a stopped daemon is started": {
      unit: "shop/0",
      provoke: (shops) => hostOf(shops).systemd.stop(UNIT),
      mendsItself: true,
    },
    "a refused option is set back": {
      unit: "shop/0",
      provoke: (shops) => shops.configure("crash"),
      code: "rolled-back",
      cause: /cannot start/,
    },
    "a daemon that keeps stopping is quoted": {
      unit: "shop/0",
      provoke(shops) {
        hostOf(shops).version = "bad";
        hostOf(shops).systemd.restart(UNIT);
      },
      code: "daemon-down",
      cause: /keeps stopping, and last said "error: cannot start"/,
      byHand(shops) {
        hostOf(shops).version = "good";
      },
    },
  });

  test.each(["juju ssh shop/0", "rm -r /", "juju config shop mode", "juju run shop/0 mend", "juju resolved --all"])(
    "%s does not pass for a mend",
    async (line) => expect(runMend(await Shops.up(), line)).rejects.toThrow("Cannot mend"),
  );
});
