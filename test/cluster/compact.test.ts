/** `bundles/compact.yaml`, whose charms share two machines, and what operators set on a cluster. */
import { describe, expect, test } from "vitest";
import { BALANCER, CONTROL_PLANE } from "../../lab/src/names.ts";
import { describeGateway } from "./compact/gateway.ts";
import { describeSettings } from "./compact/settings.ts";
import { describeSignIn } from "./compact/sign-in.ts";
import { adminKubeconfig } from "./support/credentials.ts";
import { readyNodes } from "./support/kubernetes.ts";
import { juju, kubectl, onUnit, runAction } from "./support/lab.ts";
import { allActive, failedHooks, inactiveUnits, statusOf, units, unitsOf } from "./support/model.ts";
import { useLab } from "./support/setup.ts";

describe("on two machines", { tags: "slow" }, () => {
  useLab("bundles/compact.yaml");

  test("it comes up, and the balancer leaves the API server its port", async () => {
    expect([await inactiveUnits(), await failedHooks(), (await readyNodes()).length]).toEqual([[], [], 2]);
    expect(await statusOf(`${BALANCER}/0`)).toBe("active: Ready. Port 6443 is left to the backend on this machine");
    const { server, flag } = await adminKubeconfig();
    expect([server, await kubectl(flag, "auth", "can-i", "*", "*")]).toEqual([expect.stringMatching(/:443$/), "yes"]);
    for (const unit of [`${BALANCER}/0`, `${CONTROL_PLANE}/0`])
      expect((await runAction(unit, "doctor")).healthy).toBe("true");
  });

  test("a second etcd on a machine blocks, and leaves the first as it is when it goes", async () => {
    const config = () => onUnit("etcd/0", "cat /var/snap/etcd/common/etcd.conf.yml; pidof etcd");
    const before = await config();
    await juju("deploy", "./dist/etcd.charm", "rival", "--to", (await units())["etcd/0"].machine);
    await expect
      .poll(() => statusOf("rival/0"), { timeout: 120_000 })
      .toMatch(/^blocked: This machine's etcd is etcd\/0's/);
    await juju("remove-application", "rival", "--no-prompt");
    await allActive();
    expect([await unitsOf("rival"), await config()]).toEqual([[], before]);
  });

  describeSettings();
  describeSignIn();
  describeGateway();
});
