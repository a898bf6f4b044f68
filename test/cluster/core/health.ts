/** These leave options set and replace etcd's unit, so they go last. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { CONTROL_PLANE, ETCD, WORKER } from "../../../lab/src/names.ts";
import { followDoctor } from "../support/doctor.ts";
import { ETCD_FOLDER, etcdctl } from "../support/etcd.ts";
import { readyNodes } from "../support/kubernetes.ts";
import { eventually, juju, kubectl, labctl, onUnit, runAction } from "../support/lab.ts";
import { addressOf, allActive, hooksDuring, hostnameOf, inactiveUnits, statusOf, unitsOf } from "../support/model.ts";
import { useScratchFolder } from "../support/setup.ts";

const [CP, W0] = [`${CONTROL_PLANE}/0`, `${WORKER}/0`];

const restartersOf = (hooks, snap: string) => [
  ...new Set(hooks.flatMap(({ unit, restarts }) => (restarts.includes(`snap.${snap}.daemon.service`) ? unit : []))),
];
const argvOf = (unit: string, program: string) => onUnit(unit, `tr '\\0' '\\n' </proc/$(pidof ${program})/cmdline`);

async function configure(app: string, ...settings: string[]) {
  return hooksDuring(() => juju("config", app, ...settings));
}

export function describeHealth() {
  describe("a bad setting", () => {
    const scratch = useScratchFolder();

    test.each([
      ["that the kubelet refuses", "max-pods=many", /max-pods/],
      ["on which the kubelet answers, and then exits", "kube-reserved=memory=10Ti", /Allocatable/],
    ])("%s is tried by one worker, and doctor's mend takes it back", async (_, flag, reason) => {
      const [tried, ...others] = restartersOf(await configure(WORKER, `kubelet-extra-args=${flag}`), "kubelet");
      const spared = (await unitsOf(WORKER)).find((unit) => unit !== tried);
      expect(others).toEqual([]);
      expect(await statusOf(tried)).toMatch(/^blocked: .*back on the old/);
      expect(await statusOf(spared)).toBe(`waiting: Not restarting, since ${tried} failed on the new settings`);

      expect(restartersOf(await hooksDuring(() => followDoctor(tried, reason)), "kubelet")).toEqual([]);
      await allActive();
    });

    test("is told from a good one with the same flag", async () => {
      await configure(CONTROL_PLANE, "controller-manager-extra-args=v=1", "scheduler-extra-args=v=many");
      await followDoctor(CP, /kube-scheduler.*many/);
      await allActive();
      expect(await argvOf(CP, "kube-controller-manager")).toContain("--v=1");
    });

    test("that names a missing file takes effect once the file is there", async () => {
      const flag = "client-ca-file=/root/cdk/later.crt";
      await configure(CONTROL_PLANE, `controller-manager-extra-args=${flag}`);
      expect(await statusOf(CP)).toMatch(/^blocked: .*later.crt/);
      await onUnit(CP, "cp /root/cdk/ca.crt /root/cdk/later.crt");
      await labctl("fire", CP, "update-status");
      await allActive();
      expect(await argvOf(CP, "kube-controller-manager")).toContain(flag);
    });

    test("in a snap is reverted on one worker, and no other installs it", async () => {
      const version = await onUnit(W0, "readlink /snap/kube-proxy/current");
      const script = [
        "set -e; cd $(mktemp -d); mkdir -p s/bin; cp -r /snap/kube-proxy/current/meta s; rm s/meta/store-revision",
        "printf '#!/bin/sh\\necho fatal: a broken build; exit 1\\n' >s/bin/daemon; chmod -R 755 s; cp -p s/bin/daemon s/bin/kube-proxy",
        "mksquashfs s broken.snap -quiet -no-progress >/dev/null; base64 broken.snap",
      ];
      const [broken, empty] = ["broken.snap", "empty.snap"].map((name) => join(scratch, name));
      writeFileSync(broken, Buffer.from(await onUnit(W0, script.join("; ")), "base64"));
      writeFileSync(empty, "");

      const hooks = await hooksDuring(() => juju("attach-resource", WORKER, `kube-proxy=${broken}`));
      const [tried, ...others] = restartersOf(hooks, "kube-proxy");
      expect(others).toEqual([]);
      expect(await statusOf(tried)).toMatch(/^blocked: .*was reverted: fatal: a broken build/);
      expect(await onUnit(tried, "readlink /snap/kube-proxy/current")).toBe(version);
      await juju("attach-resource", WORKER, `kube-proxy=${empty}`);
      await allActive();
    });
  });

  describe("a good setting", () => {
    test("that moves the scheduler's address is not rolled back", async () => {
      const flag = `bind-address=${await addressOf(CP)}`;
      await configure(CONTROL_PLANE, `scheduler-extra-args=${flag}`);
      expect(await inactiveUnits()).toEqual([]);
      expect(await argvOf(CP, "kube-scheduler")).toContain(flag);
      expect((await runAction(CP, "doctor")).report).toBe("No fault found");
    });

    test("that outdates the kubelet's checkpoint takes effect, and leaves the Nodes open to pods", async () => {
      await configure(WORKER, 'kubelet-extra-config={cpuManagerPolicy: static, reservedSystemCPUs: "0"}');
      await allActive();
      for (const unit of await unitsOf(WORKER)) {
        expect(await onUnit(unit, "cat /var/lib/kubelet/cpu_manager_state")).toContain('"policyName":"static"');
        expect(await onUnit(unit, "systemctl show --property=NRestarts --value snap.kubelet.daemon")).toBe("0");
      }
      expect(await kubectl("get", "nodes", "--output=jsonpath={..unschedulable}")).toBe("");
    });
  });

  describe("active means working", () => {
    test("a worker whose container runtime has stopped says so in its next hook", async () => {
      await onUnit(W0, "systemctl stop containerd");
      await labctl("fire", W0, "config-changed");
      expect(await statusOf(W0)).toMatch(/^(blocked|waiting): .*container/);
      await followDoctor(W0, /container/);
      await allActive();
      await eventually(async () => expect(await readyNodes()).toContain(await hostnameOf(W0)));
    });

    test("etcd and the control plane say so when etcd takes no writes", async () => {
      const member = `${ETCD}/0`;
      const [, id] = /"member_id":(\d+)/.exec(await etcdctl(member, "endpoint status --write-out=json"));
      // What a member does by itself at its quota, which is 2 GiB.
      const alarm = JSON.stringify({ action: "ACTIVATE", memberID: id, alarm: "NOSPACE" });
      const tls = "--cacert ca.crt --cert client.crt --key client.key";
      await onUnit(
        member,
        `cd ${ETCD_FOLDER}; curl -fsS ${tls} -d '${alarm}' https://127.0.0.1:2379/v3/maintenance/alarm`,
      );
      await expect(kubectl("create", "configmap", "full")).rejects.toThrow(/space exceeded/);

      for (const unit of [member, CP]) {
        await labctl("fire", unit, "update-status");
        expect(await statusOf(unit)).toMatch(/^(blocked|waiting): .*etcd/);
      }
      expect((await runAction(CP, "doctor")).report).toMatch(/NOSPACE|quota|no writes/);
      await followDoctor(member, /NOSPACE|quota/);
      await kubectl("create", "configmap", "full");
      await allActive();
    });
  });

  test("a bad flag does not keep the API server from following etcd to another unit", async () => {
    await configure(CONTROL_PLANE, "api-extra-args=no-such-flag=1");
    await hooksDuring(() => juju("add-unit", ETCD));
    await hooksDuring(() => juju("remove-unit", `${ETCD}/0`, "--no-prompt"));

    expect(await inactiveUnits()).toContainEqual(expect.stringMatching(/back on the old: .*--no-such-flag/));
    expect(await argvOf(CP, "kube-apiserver")).toContain(
      `--etcd-servers=https://${await addressOf(`${ETCD}/1`)}:2379\n`,
    );
    await kubectl("create", "configmap", "moved");
  });
}
