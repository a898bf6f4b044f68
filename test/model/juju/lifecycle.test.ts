import { describe, expect, test } from "vitest";
import { alone, app, charm, db, related, ring, Scripted, stored, web } from "./support.ts";

describe("a unit's life", () => {
  test("starts with install, relations, leadership, config and start", async () => {
    const juju = new Scripted();
    juju.deploy(ring, { units: 2 });
    juju.on("ring", "install", ({ json }) => expect(json("relation-ids ring")).toEqual([]));
    await juju.settle();
    const sequence = (leadership, peer) => [
      ...["install", "ring-relation-created", leadership, "config-changed", "start"],
      ...[`ring-relation-joined ${peer}`, `ring-relation-changed ${peer}`],
    ];
    expect(juju.hooks("ring/0")).toEqual(sequence("leader-elected", "ring/1"));
    expect(juju.hooks("ring/1")).toEqual(sequence("leader-settings-changed", "ring/0"));
    expect(juju.view.unit("ring/0")).toMatchObject({ status: { status: "unknown" }, agent: { status: "idle" } });
  });

  test("has no leader settings on Juju 4", async () => {
    const juju = new Scripted({ version: "4.0.5" });
    juju.deploy(db, { units: 2 });
    await juju.settle();
    expect(juju.hooks("db/1")).toEqual(["install", "config-changed", "start"]);
    expect(await juju.ask("db/0", ({ tool }) => tool("leader-get").code)).toBe(127);
  });

  test("is surrounded by its storage hooks", async () => {
    const juju = new Scripted();
    juju.deploy(stored);
    juju.on("app", "data-storage-attached", ({ json, env }) => {
      expect(json("storage-get")).toEqual({ kind: "filesystem", location: `/srv/${env.JUJU_STORAGE_ID}` });
    });
    await juju.settle();
    expect(juju.hooks("app/0").slice(0, 2)).toEqual(["data-storage-attached", "install"]);
    await juju.inside("app/0", ({ ok }) => ok("storage-add data=1"));
    expect((await juju.inside("app/0", ({ ok }) => ok("storage-add data=1"))).message).toMatch(/at most 2/);
    await juju.quiet();
    juju.detachStorage("data/0");
    expect(() => juju.detachStorage("data/1")).toThrow(/1 instances required/);
    juju.removeUnit("app/0");
    await juju.settle();
    expect(juju.hooks("app/0")).toEqual(["data-storage-detaching", "data-storage-detaching", "stop", "remove"]);
  });

  test("ends without hooks if it is forced with no wait or never began, and takes its machine along", async () => {
    const released = [];
    const juju = new Scripted({}, { release: (machine) => released.push(machine) });
    juju.deploy(db);
    await juju.quiet();
    juju.removeUnit(juju.addUnits("db")[0]);
    juju.removeUnit("db/0", { force: true, noWait: true });
    await juju.settle();
    expect([juju.history, juju.view.machines(), released]).toEqual([[], [], ["1", "0"]]);
    expect(juju.addUnits("db")).toEqual(["db/2"]);
  });

  test("a removed application lingers until its units and relations have gone", async () => {
    const juju = await related();
    juju.removeApplication("db");
    expect(() => juju.deploy(db)).toThrow("application already exists");
    expect(() => juju.addUnits("db")).toThrow("not alive");
    await juju.settle();
    expect(juju.hooks("web/0")).toEqual(["db-relation-departed db/0", "db-relation-broken"]);
    juju.deploy(db);
    expect(juju.view.application("db").units).toEqual(["db/1"]);
  });

  test("a bad deployment leaves nothing behind", () => {
    const juju = new Scripted();
    expect(() => juju.deploy(app, { config: { port: "x" } })).toThrow('option "port" expected int, got "x"');
    expect(() => juju.deploy(app, { to: ["7"] })).toThrow('machine "7" not found');
    expect(() => juju.deploy(app, { name: "app-1" })).toThrow("invalid application name");
    expect(() => juju.deploy(app, { resources: { x: "" } })).toThrow('unrecognized resource "x"');
    expect(() => juju.deploy(charm("x", { peers: { a: {} }, requires: { a: {} } }))).toThrow("duplicated");
    expect([juju.view.applications(), juju.view.machines()]).toEqual([[], []]);
  });
});

describe("config", () => {
  test("changes collapse into one hook, or none if they cancel out", async () => {
    const juju = await alone(app);
    juju.configure("app", { port: 1 });
    juju.configure("app", {}, { reset: ["port"] });
    await juju.settle();
    expect(juju.hooks("app/0")).toEqual([]);
    juju.configure("app", { port: "81" });
    juju.configure("app", { tls: "True" });
    await juju.settle();
    expect(juju.hooks("app/0")).toEqual(["config-changed"]);
    expect(await juju.ask("app/0", ({ json }) => json("config-get -a"))).toEqual({ port: 81, tls: true, name: null });
    expect(() => juju.configure("app", { nope: 1 })).toThrow('unknown option "nope"');
  });

  test("is read once per hook, and a change in mid-hook gets its own hook", async () => {
    const juju = await alone(app);
    const seen = [];
    juju.on("app", "config-changed", ({ json }) => {
      seen.push(json("config-get port"));
      juju.configure("app", { port: 2 });
      seen.push(json("config-get port"));
    });
    juju.configure("app", { port: 1 });
    await juju.settle();
    expect(seen).toEqual([1, 1, 2, 2]);
  });

  test("new addresses cause config-changed, whose commit updates the bags", async () => {
    const juju = await related();
    juju.setAddresses("0", ["fd00::5/64"]);
    await juju.settle();
    expect([juju.hooks("db/0"), juju.hooks("web/0")]).toEqual([["config-changed"], ["db-relation-changed db/0"]]);
    expect(await juju.ask("web/0", ({ json }) => json("relation-get -r0 - db/0"))).toEqual({
      "egress-subnets": "fd00::5/128",
      "ingress-address": "fd00::5",
      "private-address": "fd00::5",
    });
  });
});

describe("a failed hook", () => {
  async function failing() {
    const juju = await related();
    const exit = { code: 3 };
    juju.on("db", "update-status", ({ ok }) => {
      for (const line of ["relation-set -r0 a=1", "state-set a=1", "open-port 80", "status-set blocked why"]) ok(line);
      return exit.code;
    });
    juju.fire("db/0", "update-status");
    return { juju: await juju.quiet(), exit };
  }

  test("commits nothing and blocks other hooks, but not commands", async () => {
    const { juju } = await failing();
    juju.addUnits("web");
    await juju.settle();
    expect(juju.hooks("db/0")).toEqual([]);
    const { status, state, ports } = juju.view.unit("db/0");
    expect([status.message, state, ports]).toEqual(['hook failed: "update-status"', {}, []]);
    expect(await juju.ask("db/0", ({ ok }) => ok("relation-get -r0 a db/0") + ok("status-get"))).toBe("blocked\n");
  });

  test.each([
    [true, ["update-status"], { a: "1" }],
    [false, [], {}],
  ])("is resolved with retry %s", async (retry, hooks, state) => {
    const { juju, exit } = await failing();
    exit.code = 0;
    juju.resolved("db/0", { retry });
    await juju.settle();
    expect([juju.hooks("db/0"), juju.view.unit("db/0").state]).toEqual([hooks, state]);
    expect(() => juju.resolved("db/0")).toThrow("not in an error state");
  });

  test("that is skipped counts as handled", async () => {
    const juju = new Scripted();
    juju.deploy(db);
    juju.on("db", "install", () => 1);
    await juju.settle();
    juju.resolved("db/0", { retry: false });
    await juju.settle();
    expect(juju.hooks("db/0")).toEqual(["install", "leader-elected", "config-changed", "start"]);
  });

  test.each([false, true])("can be an injected commit failure, keeping secrets: %s", async (keepSecrets) => {
    const juju = await alone(db);
    juju.failNextCommit("db/0", { keepSecrets });
    const task = await juju.inside("db/0", ({ ok }) => ok("state-set a=1") + ok("secret-add key=1"));
    expect([task.status, juju.view.unit("db/0").state]).toEqual(["failed", {}]);
    expect(juju.view.secrets()).toHaveLength(Number(keepSecrets));
  });
});

describe("machines", () => {
  test("run one hook each, side by side", async () => {
    const juju = new Scripted();
    juju.deploy(db, { units: 2 });
    juju.deploy(web, { to: ["0"] });
    const running = [juju.start(), juju.start(), juju.start()];
    expect(running[2]).toBeUndefined();
    expect(juju.isIdle()).toBe(false);
    const machines = (await Promise.all(running.slice(0, 2))).map(({ unit }) => juju.view.unit(unit).machine);
    expect(machines.sort()).toEqual(["0", "1"]);
  });

  test("are driven to the end by change notifications alone", async () => {
    const juju = new Scripted({}, { provision: () => ({ pending: true }) });
    const idle = () =>
      new Promise((resolve) => {
        const stop = juju.onChange(() => {
          while (juju.start());
          if (juju.isIdle()) resolve(stop());
        });
      });
    juju.deploy(ring, { units: 2 });
    juju.deploy(db, { to: ["0"] });
    expect([juju.start(), juju.view.application("ring").leader]).toEqual([undefined, undefined]);
    const settled = idle();
    juju.powerOn("1");
    juju.powerOn("0");
    await settled;
    expect(juju.history).toHaveLength(7 + 7 + 4);
    expect(juju.view.application("ring").leader).toBe("ring/1");
  });

  test("that lose power fail the running hook, and run start once it is resolved", async () => {
    const juju = await alone(db);
    let cut = true;
    juju.on("db", "update-status", ({ ok, tool, signal }) => {
      ok("state-set a=1");
      if (cut) juju.powerOff("0");
      expect([signal.aborted, tool("is-leader").code]).toEqual([cut, Number(cut)]);
    });
    juju.updateStatus();
    expect(await juju.start()).toMatchObject({ exit: 137, error: "killed: the machine lost power" });
    expect(juju.view.unit("db/0")).toMatchObject({ agent: { status: "lost" }, failedHook: "update-status" });
    cut = false;
    juju.powerOn("0");
    juju.resolved("db/0");
    await juju.settle();
    expect(juju.hooks("db/0")).toEqual(["update-status", "update-status", "start"]);
  });

  test("reboot on request, and --now runs the hook again", async () => {
    const juju = await alone(db);
    const lines = ["juju-reboot --now", "juju-reboot"];
    juju.on("db", "update-status", ({ ok }) => ok(lines.shift()));
    juju.updateStatus();
    await juju.settle();
    expect(juju.hooks("db/0")).toEqual(["update-status", "update-status", "start"]);
  });
});
