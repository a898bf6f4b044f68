import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { BALANCER, CHARMS, CONTROL_PLANE, EASYRSA, ETCD, WORKER } from "../../lab/src/names.ts";
import { HAS_RELEASE } from "../../lab/src/release.ts";
import { describePodNetworkMove, SENT_PAIR } from "./ipv6/pod-network.ts";
import { describeRecovery } from "./ipv6/recovery.ts";
import { expectEndpoint, kubeconfigsOn } from "./support/credentials.ts";
import { foundInSnapshot, purgeHistory } from "./support/etcd.ts";
import { fetchFrom, readyNodes, runPod, serveText, tokenSecrets } from "./support/kubernetes.ts";
import { eventually, juju, kubectl, onUnit, runAction } from "./support/lab.ts";
import { addressOf, allActive, failedHooks, hostnameOf, inactiveUnits } from "./support/model.ts";
import { useLab, useRelease } from "./support/setup.ts";
import { describeTheft, plunder } from "./support/theft.ts";
import { holdersOf } from "./support/virtual-ips.ts";

/** Nodes are what makes a lab slow, and the upkeep suite has six. */
const fewerNodes = {
  [CONTROL_PLANE]: { num_units: 1 },
  [WORKER]: { num_units: 2 },
  [BALANCER]: { num_units: 1 },
};

useLab("--ipv6", useRelease("ha-ipv6.yaml", fewerNodes));

test.runIf(HAS_RELEASE)("on the last release, a stolen worker reaches every aim", async () => {
  const { aims, reached } = await plunder();
  expect(Object.keys(reached).sort()).toEqual(aims.sort());
});

test.runIf(HAS_RELEASE)(
  "a cluster of the last release refreshes, one application at a time, and no pod restarts",
  async () => {
    const nodes = await readyNodes();
    await Promise.all(nodes.map((node, index) => runPod(`stays-${index}`, node, "exec sleep 86400")));
    const containers = () => kubectl("get", "pods", "--output=jsonpath={..containerStatuses[*].containerID}");
    const tokenValues = async () => (await tokenSecrets()).map(({ metadata }) => [metadata.uid, metadata.labels]);
    const isAdmin = () => onUnit(`${WORKER}/0`, "kubectl --kubeconfig=/root/.kube/config auth can-i '*' '*' || true");
    const [before, tokens] = [await containers(), await tokenValues()];
    expect(await isAdmin()).toBe("yes");
    await onUnit(`${WORKER}/0`, `cp /root/cdk/server.crt ${SENT_PAIR}.crt && cp /root/cdk/server.key ${SENT_PAIR}.key`);
    const api = `https://[${await addressOf(`${CONTROL_PLANE}/0`)}]:6443/api`;
    const signIn = (pair: string) =>
      onUnit(`${WORKER}/0`, `curl -sk -o /dev/null -w '%{http_code}' --cert ${pair}.crt --key ${pair}.key ${api}`);
    expect(await signIn(SENT_PAIR)).toBe("200");

    // Workers go before their control plane, which is the harder order.
    for (const app of [EASYRSA, ETCD, WORKER, CONTROL_PLANE, BALANCER]) {
      await juju("refresh", app, `--path=./dist/${app}.charm`);
      await allActive();
    }

    expect([await containers(), await tokenValues()]).toEqual([before, tokens]);
    expect((await tokenSecrets()).filter(({ data }) => data.password)).toEqual([]);
    await eventually(async () => expect(await isAdmin()).toMatch(/^no/));
    expect([await signIn(SENT_PAIR), await signIn("/root/cdk/server")]).toEqual(["401", "401"]);
    expect([before.split(" ").length, await readyNodes(), await failedHooks()]).toEqual([3, nodes, []]);
    for (const app of CHARMS) expect((await runAction(`${app}/leader`, "doctor")).report).toBe("No fault found");
    await kubectl("delete", "pods", "--all", "--now", "--wait=false");
  },
);

test("a raw snapshot holds no token, though the last release stored them plain", async () => {
  await purgeHistory();
  expect(await foundInSnapshot("/registry/secrets/kube-system/auth-admin")).toHaveLength(1);
});

describePodNetworkMove();

test("on IPv6 alone every unit is active, no hook has failed and three nodes are Ready", async () => {
  expect(await onUnit("etcd/0", "ip -4 -brief address show eth0")).toBe("");
  expect(await inactiveUnits()).toEqual([]);
  expect(await failedHooks()).toEqual([]);
  await eventually(async () => expect(await readyNodes()).toHaveLength(3));
});

test("addresses have brackets beside a port, and none in certificates", async () => {
  const url = String.raw`https://\[fd77::[0-9a-f]+\]`;
  const [{ server }] = await kubeconfigsOn("kubernetes-worker/0");
  expect(server).toMatch(new RegExp(`^${url}:6443$`));
  expect(await onUnit("kubernetes-control-plane/0", "cat /var/snap/kube-apiserver/current/args")).toMatch(
    new RegExp(`--etcd-servers="(${url}:2379,?){3}"`),
  );
  expect(await onUnit("etcd/0", "cat /var/snap/etcd/common/etcd.conf.yml")).toMatch(
    new RegExp(`advertise-peer-urls: ${url}:2380`),
  );
  expect(await onUnit("kubeapi-load-balancer/0", "cat /etc/nginx/nginx.conf")).toMatch(
    /server \[fd77::[0-9a-f]+\]:6443 /,
  );
  const sans = await onUnit(
    "kubernetes-control-plane/0",
    "openssl x509 -in /root/cdk/server.crt -noout -ext subjectAltName",
  );
  expect(sans).toContain("IP Address:FD98:0:0:0:0:0:0:1");
  expect(sans).not.toContain("[");
});

test("workers use an IPv6 VIP", async () => {
  await juju("deploy", "hacluster", "--config", "cluster_count=1", "--config", "prefer-ipv6=true");
  await juju("integrate", "kubeapi-load-balancer:ha", "hacluster:ha");
  await juju("config", "kubeapi-load-balancer", "ha-cluster-vip=FD77:0::100");
  await expectEndpoint("[fd77::100]");
});

test("a changed IPv6 VIP, which keeps its resource's name, leaves the old one on no unit", {
  tags: "slow",
}, async () => {
  await juju("config", "kubeapi-load-balancer", "ha-cluster-vip=fd77::101");
  await expectEndpoint("[fd77::101]");
  expect(await holdersOf("fd77::100")).toEqual([]);
});

test("a pod reaches a Service on another worker, by its address and by its name", async () => {
  const greeting = randomUUID();
  const [server, client] = await Promise.all(["kubernetes-worker/0", "kubernetes-worker/1"].map(hostnameOf));
  const [url] = await Promise.all([serveText("web", server, greeting), runPod("client", client, "exec sleep 86400")]);
  expect(url).toMatch(/^http:\/\/\[fd98:/);
  for (const each of [url, "http://web/"]) {
    await eventually(async () => expect(await fetchFrom("client", each)).toBe(greeting));
  }
});

describeTheft();
describeRecovery();
