import { expect, test } from "vitest";
import { endpoint } from "../../../src/juju/index.ts";
import { Killed, TestModel } from "../../../src/testing/index.ts";
import { client, SETTINGS, vault, withSteps } from "./charms.ts";

async function deployed(options = {}) {
  const model = new TestModel(options);
  model.deploy(vault, { units: 2 });
  model.deploy(client);
  model.integrate("vault", "client");
  await model.settle();
  return model;
}

test.each(["3.6.11", "4.0.5"])("real charms converge on Juju %s, and another round does nothing", async (version) => {
  const model = await deployed({ version });
  expect(model.view.unit("client/0").status).toMatchObject({ status: "active", message: "Sees 2" });
  expect(model.host("client/0").disk.read(SETTINGS)).toBe('{"password":"swordfish"}');
  expect(model.trace.flatMap(({ restarts }) => restarts)).toEqual(["client.service"]);
  model.updateStatus();
  const again = await model.settle();
  expect(again.map(({ writes, restarts }) => [...writes, ...restarts])).toEqual([[], [], []]);
  expect(again.every(({ tools, toolCalls }) => tools > 0 && tools === toolCalls.length)).toBe(true);
});

test("a hook killed at any effect commits nothing, and its retry finishes the work", async () => {
  let kills = 0;
  for (let killed = true; killed; kills++) {
    const model = await deployed();
    model.configure("vault", { password: "changed" });
    await model.step("vault/0");
    model.host("client/0").killAt(kills + 1);
    const { exit, effects, cause } = await model.step("client/0");
    killed = exit !== 0;
    if (!killed) model.host("client/0").killAt(undefined);
    else
      expect([exit, cause, effects.filter(({ kind }) => kind !== "restart").length]).toEqual([
        137,
        expect.any(Killed),
        kills,
      ]);
    await model.settle({ retries: 1 });
    expect(model.host("client/0").disk.read(SETTINGS)).toContain("changed");
  }
  expect(kills).toBeGreaterThan(5);
});

test("a charm cannot survive a kill by catching it", async () => {
  const model = new TestModel();
  model.deploy(
    withSteps({}, async ({ host }) => {
      await host.run("state-set", ["a=1"]);
      for (const command of ["first", "second"]) await host.run(command, []).catch(() => {});
    }),
  );
  const host = model.host("app/0");
  host.onEffect(({ argv }) => argv?.[0] === "first" && host.kill());
  expect(await model.step()).toMatchObject({ exit: 137, commands: [] });
  expect(model.view.unit("app/0").state).toEqual({});
});

test("settle names the unit, hook and seed of a failure", async () => {
  const model = await deployed({ seed: 7 });
  model.configure("vault", { password: "crash" });
  const error = await model.settle({ retries: 2 }).catch((thrown) => thrown);
  expect([error.message, error.cause]).toEqual([
    "vault/0 failed in config-changed (seed 7): a bug",
    expect.any(RangeError),
  ]);
  expect(model.trace.filter(({ exit }) => exit !== 0)).toHaveLength(6);
  expect(await model.settle({ allowErrors: true })).toEqual([]);
});

test("settle names the hooks of a loop", async () => {
  const model = new TestModel();
  model.deploy(
    withSteps({ peers: { ring: endpoint({ interface: "ring" }) } }, async ({ model, host }) => {
      for (const ring of await model.relations("ring")) ring.ownApp.update({ n: host.randomBytes(4).toString("hex") });
    }),
  );
  await expect(model.settle({ maxHooks: 30 })).rejects.toThrow("It repeats: app/0 ring-relation-changed");
});

test("daemons follow the machine's power, and stop when it is released", async () => {
  const events = [];
  const daemon = { start: () => events.push("start"), stop: () => events.push("stop") };
  const model = await deployed({ setUp: (host) => host.systemd.attach("client", daemon) });
  model.powerOff("2");
  await expect(model.run("client/0", "any")).rejects.toThrow("is not on");
  model.powerOn("2");
  model.reboot("2");
  expect(await model.settle()).toMatchObject([{ hook: "start", restarts: [] }]);
  model.removeUnit("client/0");
  await model.settle();
  expect(events).toEqual(["start", "stop", "start", "stop", "start", "stop"]);
  expect(model.host("client/0").isOn).toBe(false);
});

test("runs actions and commands, and delivers resources", async () => {
  const model = await deployed();
  expect((await model.run("vault/leader", "fate", { unit: "client/0" })).results.fate).toBe("alive");
  const task = model.exec("vault/1", "is-leader");
  const resources = { motd: { type: "file", filename: "motd", description: "A message." } };
  const step = async ({ model, host, log }) => log.info(host.files.read(await model.resource("motd")));
  model.deploy(withSteps({ resources }, step), { resources: { motd: "hello" } });
  await model.settle();
  expect(task.results.stdout).toBe("False\n");
  expect(model.trace.findLast(({ unit }) => unit === "app/0").logs).toEqual([{ level: "info", msg: "hello" }]);
});
