import { once } from "node:events";
import { execa } from "execa";
import { describe, expect, onTestFinished, test } from "vitest";
import { BALANCER, CONTROL_PLANE, WORKER } from "../../lab/src/names.ts";
import { LABCTL } from "../../lab/src/scripting.ts";
import { adminKubeconfig, expectEndpoint, expectOwnUsers, serversOn } from "../cluster/support/credentials.ts";
import { runPod } from "../cluster/support/kubernetes.ts";
import { eventually, juju, kubectl, labctl, onUnit } from "../cluster/support/lab.ts";
import {
  addressOf,
  allActive,
  hooksDuring,
  hostnameOf,
  leaderOf,
  restartsIn,
  unitsOf,
} from "../cluster/support/model.ts";
import { holdersOf } from "../cluster/support/virtual-ips.ts";
import { cure } from "./doctor.ts";

/** Earlier tests remove workers. */
const aWorker = async () => (await unitsOf(WORKER))[0];

async function whoAmIByCertificate() {
  const pair =
    "--client-certificate=/root/cdk/client.crt --client-key=/root/cdk/client.key --certificate-authority=/root/cdk/ca.crt";
  const server = `https://${await addressOf(`${BALANCER}/0`)}:6443`;
  return onUnit(
    await leaderOf(CONTROL_PLANE),
    `kubectl --kubeconfig=/dev/null --server=${server} ${pair} auth whoami -o jsonpath={.status.userInfo.username}`,
  );
}

async function expectStreamsToOutlast(setting: string) {
  const { flag } = await adminKubeconfig();
  await runPod("talker", await hostnameOf(await aWorker()), "touch /tmp/log; exec tail -f /tmp/log");
  const follow = (...args) => {
    const child = execa(LABCTL, ["kubectl", flag, ...args], { reject: false });
    const seen = { text: "" };
    child.stdout.on("data", (chunk) => {
      seen.text += chunk;
    });
    onTestFinished(() => void child.kill());
    return { child, shows: (text) => eventually(async () => expect(seen.text).toContain(text)) };
  };
  const watch = follow("get", "configmaps", "--watch", "--output=name");
  await once(watch.child.stdout, "data");
  const logs = follow("logs", "--follow", "talker");
  const say = async (word: string) => {
    await kubectl(flag, "exec", "talker", "--", "sh", "-c", `echo ${word} >>/tmp/log`);
    await kubectl(flag, "create", "configmap", word);
    await logs.shows(word);
    await watch.shows(`configmap/${word}`);
  };

  await say("before");
  expect(restartsIn(await hooksDuring(() => juju("config", BALANCER, setting)))).not.toContain("nginx.service");
  await say("after");
  await kubectl("delete", "pod/talker", "configmap/before", "configmap/after", "--now");
}

/** These leave the cluster with no balancer and two control planes off, so they go last. */
export function describeBalancers() {
  test("workers and people do without the leading balancer, with no address to supply", async () => {
    const [leader, worker] = [await leaderOf(BALANCER), await aWorker()];
    const { server, flag } = await adminKubeconfig();
    expect([server, await serversOn(worker)]).toEqual([
      `https://${await addressOf(leader)}:443`,
      ["https://127.0.0.1:16443"],
    ]);
    await labctl("power-off", leader);
    await eventually(() => expectOwnUsers(worker));
    await kubectl(flag, "--context=juju-context-2", "get", "namespace", "default");
    await labctl("power-on", leader);
    await allActive();
  });

  test("TLS passes through by default, so a client certificate does too", async () => {
    expect(await whoAmIByCertificate()).toBe("system:kube-apiserver");
  });

  describe("with tls-passthrough=false", { tags: "slow" }, () => {
    test("exec, logs -f and a watch are live, and outlast the reload with which nginx starts to end TLS", async () => {
      await expectStreamsToOutlast("tls-passthrough=false");
      await expect(whoAmIByCertificate()).rejects.toThrow(/Unauthorized/);
    });

    test("workers verify the balancers through their proxy", async () => {
      await expectOwnUsers(await aWorker());
    });

    test("doctor sees that nginx serves another certificate than the one on disk", async () => {
      // A worker's pair verifies, but for other addresses.
      const [cert, key] = await Promise.all(
        ["crt", "key"].map(async (kind) => onUnit(await aWorker(), `cat /root/cdk/server.${kind}`)),
      );
      const script = [
        "cd /srv/kubernetes",
        "for kind in crt key; do cp -p server.$kind kept.$kind; done",
        `echo '${cert}' >server.crt && echo '${key}' >server.key`,
        "systemctl restart nginx",
        "for kind in crt key; do mv kept.$kind server.$kind; done",
      ];
      await onUnit(`${BALANCER}/0`, script.join(" && "));
      await cure(`${BALANCER}/0`, /^nginx.service serves another certificate than the one on disk/);
    });

    test("exec, logs -f and a watch are live while nginx ends TLS, and outlast the reload with which it stops", async () => {
      await expectStreamsToOutlast("--reset=tls-passthrough");
      expect(await whoAmIByCertificate()).toBe("system:kube-apiserver");
    });
  });

  describe("with three balancers under Pacemaker", { tags: "slow" }, () => {
    const [FIRST_VIP, VIP] = ["10.77.0.100", "10.77.0.101"];

    test("workers use an IPv4 VIP, and nginx runs on as Pacemaker takes it over", async () => {
      const nginxRun = () => onUnit(`${BALANCER}/0`, "systemctl show --property=InvocationID,ActiveState nginx");
      const before = await nginxRun();
      await juju("add-unit", BALANCER);
      await allActive();
      await juju("deploy", "hacluster");
      await juju("integrate", `${BALANCER}:ha`, "hacluster:ha");
      await juju("config", BALANCER, `ha-cluster-vip=${FIRST_VIP}`);
      await expectEndpoint(FIRST_VIP);
      expect(await nginxRun()).toBe(before);
    });

    test("a changed VIP leaves the old one on no unit", async () => {
      await juju("config", BALANCER, `ha-cluster-vip=${VIP}`);
      await expectEndpoint(VIP);
      expect(await holdersOf(FIRST_VIP)).toEqual([]);
    });

    test("the VIP leaves a unit whose nginx cannot start, and Pacemaker starts that once it can", async () => {
      const [holder] = await holdersOf(VIP);
      await onUnit(holder, "chmod a-x /usr/sbin/nginx && systemctl kill --signal=KILL nginx");
      await eventually(async () => expect(await holdersOf(VIP)).toEqual([expect.not.stringMatching(holder)]));
      await eventually(async () => expectOwnUsers(await aWorker()));
      await onUnit(holder, "chmod a+x /usr/sbin/nginx");
      await eventually(() => onUnit(holder, "systemctl is-active nginx"));
      await labctl("fire", holder, "update-status");
    });

    test("the VIP's holder loses power, and the others are already proxying", async () => {
      const [holder] = await holdersOf(VIP);
      const hooks = await hooksDuring(() => labctl("power-off", holder));
      await eventually(async () => expectOwnUsers(await aWorker()));
      expect(restartsIn(hooks)).not.toContain("nginx.service");

      await labctl("power-on", holder);
      await eventually(() => onUnit(holder, "crm_node --quorum | grep 1"));
      expect(await holdersOf(VIP)).toEqual([expect.not.stringMatching(holder)]);
    });

    test("with the VIP cleared no unit holds it, and workers use a host name from loadbalancer-ips", async () => {
      // The lab has no DNS.
      const entry = `${await addressOf(`${BALANCER}/0`)} api.example.test`;
      await juju("exec", "--application", WORKER, "--", `echo ${entry} >>/etc/hosts`);
      await juju("config", BALANCER, "ha-cluster-vip=", "loadbalancer-ips=api.example.test");
      await expectEndpoint("api.example.test");
      expect(await holdersOf(VIP)).toEqual([]);
    });
  });

  test("with no balancer, a worker outlives its control plane, with no hook running", { tags: "slow" }, async () => {
    for (const side of ["external", "internal"]) {
      await juju("remove-relation", `${CONTROL_PLANE}:loadbalancer-${side}`, BALANCER);
      await allActive();
    }
    const worker = await aWorker();
    expect(await serversOn(worker)).toEqual(["https://127.0.0.1:16443"]);

    const node = await hostnameOf(worker);
    const controlPlanes = await unitsOf(CONTROL_PLANE);
    const lastHeard = async (via) =>
      Date.parse(
        await onUnit(
          via,
          `kubectl --kubeconfig=/root/.kube/config get lease ${node} -n kube-node-lease -o jsonpath={.spec.renewTime}`,
        ),
      );
    // With only one left, whichever the kubelet was using is very likely off, and the proxy has to find the last.
    const [survivor, ...others] = new Set([await leaderOf(CONTROL_PLANE), ...controlPlanes]);
    const hooks = await hooksDuring(async () => {
      for (const unit of others) await labctl("power-off", unit);
      const cutAt = Date.now();
      await eventually(async () => expect(await lastHeard(survivor)).toBeGreaterThan(cutAt));
    });
    expect(hooks.filter(({ unit, hook }) => unit === worker && hook !== "update-status")).toEqual([]);
    await expectOwnUsers(worker);
  });
}
