import * as v from "valibot";
import { describe, expect, test } from "vitest";
import { blocked, ensureDaemon, RolledBack, rollOut, SetupError, systemctl, turns } from "../../../src/index.ts";
import { charmWith } from "./probe.ts";
import { CONFIG, declarations, FACT, Shops, shopCharm, shopSettings, UNIT } from "./shop.ts";

describe("a change by other means", () => {
  const WANTED = "/etc/wanted-version";
  const packageStep = (restarts) => (context) => {
    const host = context.host;
    const installed = () => host.files.read("/version") ?? "1";
    const wanted = host.files.read(WANTED) ?? "1";
    const install = async (version) => {
      if (version === "missing") throw new SetupError("There is no such version");
      await host.run("install-shop", [version]);
      await systemctl(host, "restart", UNIT);
    };
    return rollOut(context, {
      name: "package",
      target: wanted === installed() ? undefined : wanted,
      daemons: [UNIT],
      turns: restarts,
      apply: () => install(wanted),
      resume: () => systemctl(host, "restart", UNIT),
      undo: { schema: v.string(), note: installed, restore: install },
    });
  };

  async function wanting(version, units) {
    const shops = await Shops.up(shopCharm({ steps: (restarts) => [packageStep(restarts)] }), units);
    for (const host of shops.hosts) {
      host.onCommand("install-shop", ([version]) => {
        host.version = version;
        host.disk.write("/version", version);
      });
      host.disk.write(WANTED, version);
    }
    return shops;
  }
  const versionsOf = ({ hosts }) => hosts.map(({ version = "1" }) => version);

  test("reaches every unit", async () => {
    const shops = await wanting("2", 3);
    expect(await shops.later()).toHaveLength(3);
    expect([versionsOf(shops), new Set(shops.statuses)]).toEqual([["2", "2", "2"], new Set(["active: Ready"])]);
  });

  test.each([
    ["bad", `blocked: ${UNIT} failed on bad, which was reverted: error: cannot start`],
    ["missing", "blocked: There is no such version"],
  ])("that is %s is undone, and no other unit tries it", async (version, status) => {
    const shops = await wanting(version, 3);
    expect(await shops.later()).toHaveLength(1);
    expect([versionsOf(shops), shops.modes]).toEqual([Array(3).fill("1"), Array(3).fill("calm")]);
    expect(shops.statuses.filter((each) => each === status)).toHaveLength(1);
    expect(await shops.later()).toEqual([]);
  });

  test.each([
    ["2", ["2", "2", "2"], /^active/],
    ["bad", ["1", "1", "1"], /^blocked: .* failed on bad, which was reverted: error: cannot start/],
  ])(
    "to version %s gets a second try once a daemon that failed without it too is well",
    async (version, ends, status) => {
      const shops = await wanting(version, 3);
      const { model, hosts } = shops;
      model.setLeader("shop/0");
      const [first] = hosts;
      let tries = 0;
      // Its file is damaged after the charm has last checked it.
      first.onCommand("install-shop", ([wanted], { next }) => {
        if (wanted === version && ++tries === 1) first.disk.write(CONFIG, '{"database":"gone"}');
        return next();
      });
      model.fire("shop/0", "update-status");
      await model.step("shop/0");
      expect(shops.statuses[0]).toMatch(/^blocked: .* which was reverted to no avail: error: /);

      for (let round = 0; round < 3; round++) await shops.later();
      expect([versionsOf(shops), tries, shops.statuses[0]]).toEqual([ends, 2, expect.stringMatching(status)]);
    },
  );

  test.each([
    ["2", "2", /^active/],
    ["bad", "1", /^blocked: .* failed on bad, which was reverted/],
  ])("to version %s may be killed at any effect", async (version, outcome, status) => {
    for (let effect = 1, wasKilled = true; wasKilled; effect++) {
      const shops = await wanting(version, 1);
      shops.hosts[0].killAt(effect);
      shops.model.updateStatus();
      wasKilled = (await shops.model.settle({ retries: 1 })).some(({ exit }) => exit === 137);
      const expected = [[outcome], ["calm"], [expect.stringMatching(status)]];
      expect([versionsOf(shops), shops.modes, shops.statuses], `at effect ${effect}`).toEqual(expected);
    }
  });
});

describe.each(["first", "last", "nowhere"])("turns taken by hand, with passTurn listed %s,", (place) => {
  function byHand({ type, check, configure, afterwards } = {}) {
    const { myTurn, passTurn } = turns("peers");
    async function runServer(context) {
      const { host, need, options } = context;
      const server = { ...shopSettings(context, { type }), unit: UNIT, configure: async () => configure?.(options) };
      const turn = await need(myTurn);
      try {
        await ensureDaemon(host, { ...server, beforeRestart: () => turn.take(check) });
      } catch (error) {
        if (error instanceof RolledBack) turn.halt();
        throw error;
      }
      afterwards?.(options);
    }
    const steps = { first: [passTurn, runServer], last: [runServer, passTurn], nowhere: [runServer] }[place];
    return charmWith({ ...declarations, steps });
  }
  const failing = (error) => (options) => {
    if (options?.mode !== "calm") throw error;
  };

  test("bring a good option to every unit", async () => {
    const shops = await Shops.up(byHand(), 3);
    await shops.configure("busy");
    expect([shops.modes, new Set(shops.statuses)]).toEqual([Array(3).fill("busy"), new Set(["active: Ready"])]);
  });

  test.each([
    ["the daemon crashes", "crash", {}, 1],
    ["systemctl fails with it", "crash", { type: "notify" }, 1],
    ["it exits after a moment", "brief", {}, 1],
    ["it never answers", "deaf", {}, 1],
    ["its settings cannot be put in place", "busy", { configure: failing(new SetupError("Cannot set")) }, 0],
    ["the last check refuses", "busy", { check: failing(blocked("No quorum")) }, 0],
    ["the step is stopped after its restart", "busy", { afterwards: failing(blocked("No licence")) }, 3],
  ])("come to rest when %s, and recover", async (_, mode, faults, restarted) => {
    const shops = await Shops.up(byHand(faults), 3);
    expect(await shops.configure(mode, { maxHooks: 150 })).toHaveLength(restarted);
    expect(shops.statuses.join()).toMatch(/blocked/);
    expect(shops.modes).not.toContain(undefined);
    await shops.later();

    await shops.configure("calm", { maxHooks: 150 });
    expect([shops.modes, new Set(shops.statuses)]).toEqual([Array(3).fill("calm"), new Set(["active: Ready"])]);
  });

  test("come to rest when the daemon is down on the old settings too", async () => {
    const shops = await Shops.up(byHand(), 3);
    for (const host of shops.hosts) host.disk.write(FACT, "gone");
    await shops.configure("busy", { maxHooks: 150 });
    expect(shops.modes).toEqual(["calm", "calm", "calm"]);
  });
});

describe("a unit that has been shown no peer", () => {
  async function stepUntil({ model }, unit, hook) {
    const hooks = [];
    while (hooks.at(-1)?.hook !== hook) hooks.push(await model.step(unit));
    expect(hooks.map(({ hook }) => hook)).not.toContain("peers-relation-joined");
  }

  test.each([
    ["follows", "shop/0"],
    ["leads", "shop/2"],
  ])("and %s waits while another has the turn", async (_, leader) => {
    const shops = await Shops.up(shopCharm(), 2);
    const { model } = shops;
    model.setLeader("shop/0");
    model.addUnits("shop");
    await stepUntil(shops, "shop/2", "start");
    model.configure("shop", { mode: "busy" });
    for (const unit of ["shop/0", "shop/1", "shop/0"]) while (await model.step(unit));
    model.setLeader(leader);
    await stepUntil(shops, "shop/2", "config-changed");
    expect(shops.modes).toEqual(["busy", "calm", "calm"]);

    await model.settle();
    expect([shops.modes, new Set(shops.statuses)]).toEqual([Array(3).fill("busy"), new Set(["active: Ready"])]);
  });

  test("does not wait for one whose machine never comes up", async () => {
    const shops = await Shops.up();
    const { model } = shops;
    model.addUnits("shop");
    model.powerOff(model.view.unit("shop/1").machine);
    expect(await shops.configure("busy")).toEqual(["shop/0"]);
  });
});
