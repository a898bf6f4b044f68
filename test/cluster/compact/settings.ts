import { describe, expect, test } from "vitest";
import { CONTROL_PLANE, WORKER } from "../../../lab/src/names.ts";
import { refuseUnknownKeys } from "../../../src/kubernetes/settings/known-keys.ts";
import { FakeHost } from "../../../src/testing/index.ts";
import { readyNodes, runPod, whoHas } from "../support/kubernetes.ts";
import { eventually, juju, kubectl, labctl, onUnit, runAction } from "../support/lab.ts";
import { allActive, hooksDuring, hostnameOf, restartsIn, statusOf } from "../support/model.ts";

const [CP, W] = [`${CONTROL_PLANE}/0`, `${WORKER}/0`];
const configure = (app: string, ...settings: string[]) => hooksDuring(() => juju("config", app, ...settings));
const kubernetesRestarts = (hooks) => restartsIn(hooks).filter((service) => service.startsWith("snap.kube"));

export function describeSettings() {
  describe("settings", () => {
    test.each([
      [W, "kubelet-extra-args", "hostname-override=other", "hostname-override"],
      [W, "kubelet-extra-config", "{maxpods: 57}", "maxpods"],
      [CP, "api-extra-args", "--etcd-servers https://127.0.0.1:1", "etcd-servers"],
    ])("%s refuses %s=%s by name, and restarts nothing", async (unit, option, value, name) => {
      const app = unit.split("/")[0];
      const hooks = await configure(app, `${option}=${value}`);
      expect(await statusOf(unit)).toContain(`blocked: Option ${option} cannot set ${name}: `);
      hooks.push(...(await configure(app, `--reset=${option}`)));
      expect([kubernetesRestarts(hooks), await statusOf(unit)]).toEqual([[], expect.stringMatching(/^active/)]);
    });

    test("every key that a running kubelet reports may be set", async () => {
      const kubelet = await kubectl("get", "--raw", `/api/v1/nodes/${await hostnameOf(W)}/proxy/configz`);
      const { kubeletconfig } = JSON.parse(kubelet);
      expect(kubeletconfig).toHaveProperty("failCgroupV1");
      expect(() => refuseUnknownKeys(new FakeHost(), "kubelet-extra-config", "kubelet", kubeletconfig)).not.toThrow();
    });

    test("flags as a manual has them take effect, also those that kube-proxy ignores, and the rest follows", async () => {
      const node = await hostnameOf(W);
      await configure(
        WORKER,
        "kubelet-extra-args=--max-pods 57 --port 10260 --system-reserved cpu=100m",
        "proxy-extra-args=metrics-bind-address=127.0.0.1:10349 healthz-port=10356 iptables-sync-period=47s",
        "extra_sans=node.example.test",
      );
      await allActive();
      await eventually(async () =>
        expect(await kubectl("get", "node", node, "-o=jsonpath={.status.capacity.pods}")).toBe("57"),
      );
      expect(await onUnit(W, "curl --fail --silent http://127.0.0.1:10349/configz")).toContain('"47s"');
      const served = "openssl s_client -connect 127.0.0.1:10260 </dev/null 2>/dev/null | openssl x509 -noout -text";
      expect(await onUnit(W, served)).toContain("DNS:node.example.test");
      await runPod("moved", node, "echo here; exec sleep 86400");
      expect([await kubectl("logs", "moved"), (await runAction(W, "doctor")).report]).toEqual([
        "here",
        "No fault found",
      ]);
    });

    test("a Node outlasts its host's name", async () => {
      const before = await readyNodes();
      await onUnit(W, "hostname renamed");
      const hooks = await hooksDuring(() => labctl("fire", W, "config-changed"));
      expect([kubernetesRestarts(hooks), await statusOf(W)]).toEqual([[], "active: Ready"]);
      expect((await kubectl("get", "nodes", "--output=name")).replaceAll("node/", "").split("\n")).toEqual(before);
    });

    test("known_tokens.csv signs in as a spreadsheet saved it, and a row that cannot be read is named", async () => {
      const rows = '\\xef\\xbb\\xbf"s3cret-one";"ann";"7";"dev,site ops"\\r\\n;;;\\r\\nhalf a row\\r\\n';
      const write = async (script) => {
        await onUnit(CP, script);
        await labctl("fire", CP, "update-status");
      };
      await write(`printf '${rows}' >/root/cdk/known_tokens.csv`);
      expect(await statusOf(CP)).toMatch(/^blocked: Cannot read line 3 of \/root\/cdk\/known_tokens.csv/);
      expect(await eventually(() => whoHas("s3cret-one"))).toBe("ann");
      const groups = await kubectl("auth", "whoami", "--token=s3cret-one", "-o=jsonpath={.status.userInfo.groups}");
      expect(JSON.parse(groups)).toEqual(["dev", "site ops", "system:authenticated"]);
      await write("rm /root/cdk/known_tokens.csv");
      await allActive();
    });
  });
}
