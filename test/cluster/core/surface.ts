import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { useScratchFolder } from "../support/bundle.ts";
import { allActive, unitsOf } from "../support/credentials.ts";
import { create, eventually, hooksDuring, juju, kubectl, labTest, onUnit, runAction, units } from "../support/lab.ts";

const APP = "kubernetes-control-plane";
const UNIT = `${APP}/0`;

export function describeSurface() {
  describe("the Python charms' options and actions", () => {
    const scratch = useScratchFolder();

    test("C3: a user signs in with exactly its groups until it is deleted, and its token is not in the audit log", async () => {
      await runAction(UNIT, "user-create", "name=dev1", "groups=dev, ops");
      const file = join(scratch, "dev1");
      await writeFile(file, await onUnit(UNIT, "cat /home/ubuntu/dev1-kubeconfig"));
      const groups = () => kubectl(`--kubeconfig=${file}`, "auth", "whoami", "-o=jsonpath={.status.userInfo.groups}");
      expect(JSON.parse(await groups())).toEqual(["dev", "ops", "system:authenticated"]);

      const events = await onUnit(UNIT, `grep '"name":"auth-dev1-' /root/cdk/audit/audit.log`);
      expect(events).toContain('"verb":"create"');
      expect(events).not.toContain("password");

      await runAction(UNIT, "user-delete", "name=dev1");
      await eventually(() => expect(groups()).rejects.toThrow("Unauthorized"));
    });

    test("a namespace is made, gets a manifest, and is gone once its deletion returns", async () => {
      await runAction(UNIT, "namespace-create", "name=team");
      const json = JSON.stringify({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "a", namespace: "team" } });
      expect((await runAction(UNIT, "apply-manifest", "--string-args", `json=${json}`)).output).toContain(
        "configmap/a created",
      );
      expect((await runAction(UNIT, "namespace-delete", "name=team")).namespaces).toContain("team.");
      expect((await runAction(UNIT, "namespace-list")).namespaces).toMatch(/^default, (?!.*team).*\.$/);
    });

    labTest(
      "C1: extra args reach the daemon as they were typed, restart nothing else, and vanish when cleared",
      async () => {
        const [worker] = await unitsOf("kubernetes-worker");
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

        const hooks = await hooksDuring(() => juju("config", "kubernetes-worker", `kubelet-extra-args=${text}`));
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
        const daemons = hooks.flatMap(({ restarts }) => restarts).filter((name) => name.endsWith(".daemon.service"));
        expect(daemons).toEqual(Array(2).fill("snap.kubelet.daemon.service"));

        await juju("config", "kubernetes-worker", "--reset=kubelet-extra-args");
        await allActive();
        expect(await argv()).toEqual(before);
      },
    );

    labTest("C4: a widened service-cidr gives Services the new part, and cannot be narrowed", async () => {
      await juju("config", APP, "service-cidr=10.152.182.0/23");
      await allActive();
      const spec = { clusterIP: "10.152.182.50", ports: [{ port: 80 }] };
      await eventually(() => create({ apiVersion: "v1", kind: "Service", metadata: { name: "widened" }, spec }));
      expect(await onUnit(UNIT, "openssl x509 -in /root/cdk/server.crt -noout -ext subjectAltName")).toContain(
        "10.152.183.1",
      );

      await hooksDuring(() => juju("config", APP, "service-cidr=10.152.183.0/25"));
      expect((await units())[UNIT]["workload-status"].message).toMatch(/can only be widened.*10\.152\.182\.0\/23$/);
      await juju("config", APP, "service-cidr=10.152.182.0/23");
      await allActive();
    });
  });
}
