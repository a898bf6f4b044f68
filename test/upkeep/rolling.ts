import { describe, expect, test } from "vitest";
import { CONTROL_PLANE, WORKER } from "../../lab/src/names.ts";
import { whoHas } from "../cluster/support/kubernetes.ts";
import { eventually, juju, onUnit, runAction } from "../cluster/support/lab.ts";
import { allActive, hooksDuring, inactiveUnits, restartsIn, unitsOf } from "../cluster/support/model.ts";

export function describeRolling() {
  describe("restarts", () => {
    test("workers go back from a flag that the kubelet refuses, and quote it", async () => {
      await hooksDuring(() => juju("config", WORKER, "kubelet-extra-args=no-such-flag=1"));
      const workers = await unitsOf(WORKER);
      expect(await inactiveUnits()).toEqual(
        workers.map(() => expect.stringMatching(/back on the old: .*--no-such-flag/)),
      );
      expect(await onUnit(workers[0], "curl --silent http://127.0.0.1:10248/healthz")).toBe("ok");

      const hooks = await hooksDuring(() => juju("config", WORKER, "--reset=kubelet-extra-args"));
      expect(restartsIn(hooks)).not.toContain("snap.kubelet.daemon.service");
      await allActive();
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

    test("a user's token stops working at the end of its lifetime", async () => {
      await runAction(`${CONTROL_PLANE}/leader`, "user-create", "name=guest", "lifetime=45s");
      const token = await onUnit(
        `${CONTROL_PLANE}/leader`,
        "awk '/token:/ { print $2 }' /home/ubuntu/guest-kubeconfig",
      );
      expect(await whoHas(token)).toBe("guest");
      await eventually(() => expect(whoHas(token)).rejects.toThrow(/Unauthorized/));
    });
  });
}
