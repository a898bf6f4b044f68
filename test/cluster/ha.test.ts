import { once } from "node:events";
import { execa } from "execa";
import { describe, expect, onTestFinished, test } from "vitest";
import { BALANCER, CHARMS, CONTROL_PLANE, EASYRSA, ETCD, WORKER } from "../../lab/src/names.ts";
import { LABCTL } from "../../lab/src/scripting.ts";
import { adminKubeconfig, expectEndpoint, expectOwnUsers, kubeconfigsOn, serversOn } from "./support/credentials.ts";
import { list, readyNodes, runPod, tokenSecrets, whoHas } from "./support/kubernetes.ts";
import { eventually, juju, kubectl, labctl, onUnit, runAction } from "./support/lab.ts";
import {
  addressOf,
  allActive,
  failedHooks,
  hooksDuring,
  hostnameOf,
  leaderOf,
  restartsIn,
  unitsOf,
} from "./support/model.ts";
import { useRelease } from "./support/release.ts";
import { useLab } from "./support/setup.ts";
import { holdersOf } from "./support/virtual-ips.ts";

const W0 = `${WORKER}/0`;

const isRefused = (token) => eventually(() => expect(whoHas(token)).rejects.toThrow(/Unauthorized/));
const nodeNames = async () => (await list("nodes")).map(({ metadata }) => metadata.name);

/** The tests are one story, on one cluster. */
useLab(useRelease("ha.yaml"));

test("a cluster of the last release refreshes, one application at a time, and no pod restarts", async () => {
  const nodes = await readyNodes();
  await Promise.all(nodes.map((node, index) => runPod(`stays-${index}`, node, "exec sleep 86400")));
  const containers = () => kubectl("get", "pods", "--output=jsonpath={..containerStatuses[*].containerID}");
  const [before, tokens] = [await containers(), await tokenSecrets()];

  // Workers go before their control plane, which is the harder order.
  for (const app of [EASYRSA, ETCD, WORKER, CONTROL_PLANE, BALANCER]) {
    await juju("refresh", app, `--path=./dist/${app}.charm`);
    await allActive();
  }

  expect([await containers(), await tokenSecrets()]).toEqual([before, tokens]);
  expect([before.split(" ").length, await readyNodes(), await failedHooks()]).toEqual([6, nodes, []]);
  for (const app of CHARMS) expect((await runAction(`${app}/leader`, "doctor")).report).toBe("No fault found");
  await kubectl("delete", "pods", "--all", "--now", "--wait=false");
});

test("exec, logs -f and a watch pass through the balancer as they happen, and outlast a reload", async () => {
  const { server, flag } = await adminKubeconfig();
  expect(server).toBe(`https://${await addressOf(`${BALANCER}/0`)}:443`);
  await runPod("talker", await hostnameOf(W0), "touch /tmp/log; exec tail -f /tmp/log");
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

  for (const word of ["before", "after"]) {
    await kubectl(flag, "exec", "talker", "--", "sh", "-c", `echo ${word} >>/tmp/log`);
    await kubectl(flag, "create", "configmap", word);
    await logs.shows(word);
    await watch.shows(`configmap/${word}`);
    if (word === "after") break;
    const hooks = await hooksDuring(() => juju("config", BALANCER, "proxy_read_timeout=900"));
    expect(await onUnit(`${BALANCER}/0`, "cat /etc/nginx/nginx.conf")).toContain("proxy_read_timeout 900s");
    expect(restartsIn(hooks)).not.toContain("nginx.service");
  }
  await kubectl("delete", "pod", "talker", "--now");
});

test("after changes of leader, new workers of several applications all get their own tokens", async () => {
  for (const leader of [`${CONTROL_PLANE}/2`, `${CONTROL_PLANE}/0`]) {
    await labctl("leader", leader);
    await allActive();
  }
  await labctl("next-machine", "--hostname", "Node01-GPU");
  const partners = ["easyrsa", "containerd", "calico", `${CONTROL_PLANE}:kube-control`, `${CONTROL_PLANE}:tokens`];
  for (const app of ["gpu", "batch"]) {
    await juju("deploy", `./dist/${WORKER}.charm`, app, "--config", "channel=1.34/stable");
    for (const partner of partners) await juju("integrate", app, partner);
  }
  await allActive();

  const secrets = (await tokenSecrets()).map(({ data }) => [atob(data.username), atob(data.password)]);
  for (const unit of [W0, "gpu/0", "batch/0"]) {
    await expectOwnUsers(unit);
    const monitor = `system:cos:${(await hostnameOf(unit)).toLowerCase()}`;
    expect(await whoHas(new Map(secrets).get(monitor))).toBe(monitor);
  }
  await eventually(async () => expect(await readyNodes()).toHaveLength(8));
  expect(await kubectl("get", "nodes", "--selector=juju-application=gpu", "--output=name")).toBe("node/node01-gpu");
});

test("a removed worker loses its tokens and its Node, even as the leader changes, and nobody else does", async () => {
  const [[gpu], [batch]] = [await kubeconfigsOn("gpu/0"), await kubeconfigsOn("batch/0")];
  await juju("config", CONTROL_PLANE, "token-grace-period=0");
  await juju("remove-unit", "gpu/0", "--no-prompt");
  await labctl("leader", `${CONTROL_PLANE}/2`);
  await juju("remove-application", "batch", "--no-prompt");
  await allActive();

  await isRefused(gpu.token);
  await isRefused(batch.token);
  expect(await nodeNames()).not.toContain("node01-gpu");
  for (const unit of await unitsOf(WORKER)) await expectOwnUsers(unit);
  await juju("config", CONTROL_PLANE, "--reset", "token-grace-period");
});

test("tokens change while the former leader is off, and workers keep the new ones when it is back", async () => {
  const workers = await unitsOf(WORKER);
  const tokens = async () => (await Promise.all(workers.map(kubeconfigsOn))).flat().map(({ token }) => token);
  const [before, former] = [await tokens(), await leaderOf(CONTROL_PLANE)];
  await labctl("settle");

  await labctl("power-off", former);
  const { report } = await runAction(`${CONTROL_PLANE}/leader`, "doctor");
  expect(report).toContain(former);
  expect(report).not.toContain(`juju run ${former}`);
  await runAction(`${CONTROL_PLANE}/leader`, "rotate-tokens");
  await allActive();
  const after = await tokens();
  expect(after.filter((token) => before.includes(token))).toEqual([]);
  await labctl("power-on", former);
  await allActive();

  expect(await tokens()).toEqual(after);
  for (const unit of workers) await expectOwnUsers(unit);
  for (const token of before) await isRefused(token);
});

describe("with three balancers under Pacemaker", () => {
  const [FIRST_VIP, VIP] = ["10.77.0.100", "10.77.0.101"];

  test("workers use an IPv4 VIP, and nginx runs on as Pacemaker takes it over", async () => {
    const nginxRun = () => onUnit(`${BALANCER}/0`, "systemctl show --property=InvocationID,ActiveState nginx");
    const before = await nginxRun();
    await juju("add-unit", BALANCER, "-n", "2");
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
    await eventually(() => expectOwnUsers(W0));
    await onUnit(holder, "chmod a+x /usr/sbin/nginx");
    await eventually(() => onUnit(holder, "systemctl is-active nginx"));
    await labctl("fire", holder, "update-status");
  });

  test("the VIP's holder loses power, and the others are already proxying", async () => {
    const [holder] = await holdersOf(VIP);
    const hooks = await hooksDuring(() => labctl("power-off", holder));
    await eventually(() => expectOwnUsers(W0));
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

test("a client certificate gets through the balancer only with tls-passthrough", async () => {
  const pair =
    "--client-certificate=/root/cdk/client.crt --client-key=/root/cdk/client.key --certificate-authority=/root/cdk/ca.crt";
  const whoAmI = () =>
    onUnit(
      W0,
      `kubectl --kubeconfig=/dev/null --server=https://api.example.test:6443 ${pair} auth whoami -o jsonpath={.status.userInfo.username}`,
    );
  await expect(whoAmI()).rejects.toThrow(/Unauthorized/);
  await juju("config", BALANCER, "tls-passthrough=true");
  await allActive();
  expect(await whoAmI()).toBe("system:kubelet");
});

test("with no balancer, a worker outlives the control plane that its kubelet uses, with no hook running", async () => {
  for (const side of ["external", "internal"]) {
    await juju("remove-relation", `${CONTROL_PLANE}:loadbalancer-${side}`, BALANCER);
    await allActive();
  }
  expect(await serversOn(W0)).toEqual(["https://127.0.0.1:16443"]);

  const node = await hostnameOf(W0);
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
  expect(hooks.filter(({ unit, hook }) => unit === W0 && hook !== "update-status")).toEqual([]);
  await expectOwnUsers(W0);
});
