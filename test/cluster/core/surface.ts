import { describe, expect } from "vitest";
import { CONTROL_PLANE, WORKER } from "../../../lab/src/names.ts";
import { create, eventually, juju, labTest, onUnit } from "../support/lab.ts";
import { allActive, hooksDuring, restartsIn, units, unitsOf } from "../support/model.ts";

const UNIT = `${CONTROL_PLANE}/0`;

export function describeSurface() {
  describe("the Python charms' options", () => {
    labTest(
      "extra args reach the daemon as they were typed, restart nothing else, and vanish when cleared",
      async () => {
        const [worker] = await unitsOf(WORKER);
        const argv = async () =>
          (await onUnit(worker, "tr '\\0' '\\n' </proc/$(pgrep -x kubelet)/cmdline")).split("\n");
        const before = await argv();
        const text = [
          'system-reserved="memory=400Mi"',
          '--kube-reserved="cpu=10m, memory=10Mi"',
          "eviction-hard=memory.available<700Mi",
          "feature-gates=AllAlpha=true,AllBeta=true --feature-gates=AllAlpha=false",
          "v=1 --v=2",
          "cert-dir=/run/$(id)`id`",
        ].join(" ");

        const hooks = await hooksDuring(() => juju("config", WORKER, `kubelet-extra-args=${text}`));
        const added = (await argv()).filter((word) => !before.includes(word));
        expect(added).toEqual([
          "--cert-dir=/run/$(id)`id`",
          "--eviction-hard=memory.available<700Mi",
          "--feature-gates=AllAlpha=false,AllBeta=true",
          "--kube-reserved=cpu=10m, memory=10Mi",
          "--system-reserved=memory=400Mi",
          "--v=1",
          "--v=2",
        ]);
        const daemons = restartsIn(hooks).filter((name) => name.endsWith(".daemon.service"));
        expect(daemons).toEqual(Array(2).fill("snap.kubelet.daemon.service"));

        await juju("config", WORKER, "--reset=kubelet-extra-args");
        await allActive();
        expect(await argv()).toEqual(before);
      },
    );

    labTest("a widened service-cidr gives Services the new part, and cannot be narrowed", async () => {
      await juju("config", CONTROL_PLANE, "service-cidr=10.152.182.0/23");
      await allActive();
      const spec = { clusterIP: "10.152.182.50", ports: [{ port: 80 }] };
      await eventually(() => create({ apiVersion: "v1", kind: "Service", metadata: { name: "widened" }, spec }));
      expect(await onUnit(UNIT, "openssl x509 -in /root/cdk/server.crt -noout -ext subjectAltName")).toContain(
        "10.152.183.1",
      );

      await hooksDuring(() => juju("config", CONTROL_PLANE, "service-cidr=10.152.183.0/25"));
      expect((await units())[UNIT]["workload-status"].message).toMatch(/can only be widened.*10\.152\.182\.0\/23$/);
      await juju("config", CONTROL_PLANE, "service-cidr=10.152.182.0/23");
      await allActive();
    });
  });
}
