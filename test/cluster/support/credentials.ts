import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { parse } from "yaml";
import { eventually, hostnameOf, inactiveUnits, labctl, onUnit, runAction, units } from "./lab.ts";

export const KUBECONFIGS = ["/root/cdk/kubeconfig", "/root/cdk/kubeproxyconfig", "/root/.kube/config"];

export const unitsOf = async (app) => Object.keys(await units()).filter((unit) => unit.startsWith(`${app}/`));

export const leaderOf = async (app) =>
  Object.entries(await units()).find(([name, unit]) => name.startsWith(`${app}/`) && unit.leader)[0];

/** Waits until no hook is pending and every unit that is on is active. */
export const allActive = () =>
  eventually(async () => {
    await labctl("settle");
    const off = Object.entries(await units()).filter(([, unit]) => unit["juju-status"].current === "lost");
    expect((await inactiveUnits()).filter((line) => !off.some(([name]) => line.startsWith(`${name}:`)))).toEqual([]);
  });

/** The server and the token in each of a node's kubeconfigs. */
export async function kubeconfigsOn(unit) {
  const text = await onUnit(unit, KUBECONFIGS.map((path) => `cat ${path}`).join("; echo ---; "));
  return text.split("---").map((each) => {
    const { clusters, users } = parse(each);
    return { server: clusters[0].cluster.server, token: users[0].user.token };
  });
}

/** As whom each of a node's kubeconfigs signs in, from that node. */
export async function usersOn(unit) {
  const ask = (path) =>
    `kubectl --kubeconfig=${path} --request-timeout=20s auth whoami -o jsonpath='{.status.userInfo.username} '`;
  return (await onUnit(unit, KUBECONFIGS.map(ask).join(" && "))).trim().split(" ");
}

/** What `get-kubeconfig` returns: its server, and a file of it that lasts for this test. */
export async function adminKubeconfig() {
  const { kubeconfig } = await runAction("kubernetes-control-plane/leader", "get-kubeconfig");
  const folder = await mkdtemp(join(tmpdir(), "kubeconfig-"));
  onTestFinished(() => rm(folder, { recursive: true }));
  await writeFile(join(folder, "config"), kubeconfig);
  return { server: JSON.parse(kubeconfig).clusters[0].cluster.server, flag: `--kubeconfig=${join(folder, "config")}` };
}

export const ownUsers = async (unit) => [
  `system:node:${(await hostnameOf(unit)).toLowerCase()}`,
  `juju:proxy:${unit}`,
  `juju:client:${unit}`,
];

export const serversOn = async (unit) => [...new Set((await kubeconfigsOn(unit)).map(({ server }) => server))];

/** Once the model has settled, workers and operators reach the API through the balancer at `host`. */
export async function expectEndpoint(host) {
  await allActive();
  expect((await adminKubeconfig()).server).toBe(`https://${host}:443`);
  for (const unit of await unitsOf("kubernetes-worker")) {
    expect(await serversOn(unit)).toEqual([`https://${host}:6443`]);
    await eventually(async () => expect(await usersOn(unit)).toEqual(await ownUsers(unit)));
    // kube-proxy is healthy only once it has synced with the API server.
    await eventually(() => onUnit(unit, "curl --fail --silent http://127.0.0.1:10256/healthz"));
  }
}
