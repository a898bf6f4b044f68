import { describe, expect, test } from "vitest";
import { CONTROL_PLANE } from "../../lab/src/names.ts";
import { eventually, juju, onUnit, runAction } from "../cluster/support/lab.ts";
import { allActive, inactiveUnits, unitsOf } from "../cluster/support/model.ts";

/** Each time that the API server was told to stop, and when it next served. */
async function outagesOf(unit: string, since: number) {
  const filter = `--unit=snap.kube-apiserver.daemon --since=@${since} --grep='^Stopping snap|Serving securely'`;
  const journal = await onUnit(unit, `journalctl --quiet --output=short-unix ${filter}`);
  return [...journal.matchAll(/^(\S+).*Stopping.*\n(\S+).*Serving/gm)].map((match) => match.slice(1).map(Number));
}

export function describeRolling() {
  describe("restarts", () => {
    test("an action and a rollout never stop two API servers at once", async () => {
      const [units, since] = [await unitsOf(CONTROL_PLANE), Math.floor(Date.now() / 1000)];
      await juju("config", CONTROL_PLANE, "api-extra-args=event-ttl=2h");
      await eventually(async () => expect(await inactiveUnits()).toContainEqual(expect.stringMatching(/its turn/)));
      await runAction(units.at(-1), "restart", "--wait=10m");
      await allActive();

      const outages = (await Promise.all(units.map((unit) => outagesOf(unit, since)))).flat().sort(([a], [b]) => a - b);
      expect(outages.length).toBeGreaterThanOrEqual(units.length);
      expect(outages.filter(([stopped], index) => stopped < outages[index - 1]?.[1])).toEqual([]);
    });

    test("no controller manager has outlived its API server, since its watches could miss the nodes' heartbeats", async () => {
      const when = (property, daemon) =>
        `systemctl show --value --property=${property}TimestampMonotonic snap.${daemon}.daemon`;
      for (const unit of await unitsOf(CONTROL_PLANE)) {
        const stopped = Number(await onUnit(unit, when("ActiveExit", "kube-apiserver")));
        expect(stopped).toBeGreaterThan(0);
        expect(Number(await onUnit(unit, when("ExecMainStart", "kube-controller-manager")))).toBeGreaterThan(stopped);
      }
    });

    test("snapd has a different hour for each control plane's refreshes", async () => {
      const timers = await Promise.all(
        (await unitsOf(CONTROL_PLANE)).map((unit) => onUnit(unit, "snap refresh --time | grep timer:")),
      );
      expect(timers).toEqual(
        ["sun,00:00-00:20", "mon,01:00-01:20", "tue,02:00-02:20"].map((timer) => `timer: ${timer}`),
      );
    });

    test("no API server that runs is left behind its firewall rule", async () => {
      for (const unit of await unitsOf(CONTROL_PLANE))
        expect(await onUnit(unit, "iptables -S INPUT; ip6tables -S INPUT")).not.toContain("6443");
    });
  });
}
