import { describe, expect, test } from "vitest";
import { related } from "./support.ts";

describe("leadership", () => {
  test("moves with a hook for the winner and none for the loser", async () => {
    const juju = await related({ dbs: 3 });
    juju.setLeader("db/1");
    juju.setLeader("db/2");
    await juju.settle();
    expect(["db/0", "db/1", "db/2"].map((unit) => juju.hooks(unit))).toEqual([[], [], ["leader-elected"]]);
  });

  test("lost in mid-hook fails the commit of application data", async () => {
    const juju = await related({ dbs: 2 });
    const task = await juju.inside("db/0", ({ ok }) => {
      ok("relation-set -r0 --app a=1");
      juju.setLeader("db/1");
    });
    expect(task.message).toContain('"db/0" is not leader of "db"');
    expect(juju.view.relations()[0].ends.map((end) => end.applicationData)).toEqual([{}, {}]);
  });

  test("once denied stays denied for the hook", async () => {
    const juju = await related({ dbs: 2 });
    const answers = await juju.ask("db/1", ({ json }) => [
      json("is-leader"),
      juju.setLeader("db/1"),
      json("is-leader"),
    ]);
    expect(answers).toEqual([false, undefined, false]);
  });

  test("survives a reboot and a teardown's start, but not a power cut", async () => {
    const juju = await related({ dbs: 2 });
    const leader = () => juju.view.application("db").leader;
    juju.reboot("0");
    expect(leader()).toBe("db/0");
    juju.powerOff("0");
    expect(leader()).toBe("db/1");
    expect(() => juju.setLeader("db/0")).toThrow("not running");
    juju.powerOn("0");
    juju.removeUnit("db/1");
    expect(leader()).toBe("db/1");
    await juju.settle();
    expect(leader()).toBe("db/0");
    expect(juju.hooks("db/1")).not.toContain("leader-elected");
    juju.expireLease("db");
    expect(leader()).toBeUndefined();
  });

  test("settings are written at once, and only followers hear of it", async () => {
    const juju = await related({ dbs: 2 });
    await juju.inside("db/0", ({ ok }) => ok("leader-set a=1") || 1);
    await juju.settle();
    expect([juju.hooks("db/0"), juju.hooks("db/1")]).toEqual([[], ["leader-settings-changed"]]);
    expect(await juju.ask("db/1", ({ json }) => json("leader-get -"))).toEqual({ a: "1" });
  });
});
