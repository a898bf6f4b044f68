import { expect, test } from "vitest";
import { CONTROL_PLANE, ETCD, WORKER } from "../../lab/src/names.ts";
import { adminKubeconfig } from "../cluster/support/credentials.ts";
import { ETCD_SERVICE } from "../cluster/support/etcd.ts";
import { eventually, kubectl, onUnit } from "../cluster/support/lab.ts";
import { addressOf, allActive, unitsOf } from "../cluster/support/model.ts";

/** The daemons that the watchdogs of a unit have restarted. */
export async function restartedByWatchdog(unit: string) {
  const journal = await onUnit(unit, "journalctl --quiet --output=cat --identifier=charm-watchdog");
  return journal.match(/^\S+(?= has not answered)/gm) ?? [];
}

export function describeWatchdog() {
  test("a webhook, a kubelet and an etcd that hang are restarted, and meanwhile that control plane takes no clients", async () => {
    const [[cp], [worker, bystander], [member]] = await Promise.all([CONTROL_PLANE, WORKER, ETCD].map(unitsOf));
    const hung = {
      [cp]: "cdk.master.auth-webhook.service",
      [worker]: "snap.kubelet.daemon.service",
      [member]: ETCD_SERVICE,
    };
    const [{ flag }, address] = [await adminKubeconfig(), await addressOf(cp)];
    const connect = () => onUnit(bystander, `curl -sk --max-time 5 -o /dev/null https://${address}:6443; echo $?`);
    const freeze = (unit) => onUnit(unit, `kill -STOP $(systemctl show --property=MainPID --value ${hung[unit]})`);

    await freeze(cp);
    await eventually(async () => expect(await connect()).toBe("7"));
    for (let request = 0; request < 8; request++) await kubectl(flag, "get", "--raw=/version", "--request-timeout=20s");
    await Promise.all([worker, member].map(freeze));

    for (const [unit, service] of Object.entries(hung))
      await eventually(async () => expect(await restartedByWatchdog(unit)).toEqual([service]));
    await eventually(async () => expect(await connect()).toBe("0"));
    await allActive();
  });
}
