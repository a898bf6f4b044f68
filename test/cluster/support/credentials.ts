import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { parse } from "yaml";
import { CONTROL_PLANE, WORKER } from "../../../lab/src/names.ts";
import { eventually, onUnit, runAction } from "./lab.ts";
import { allActive, hostnameOf, unitsOf } from "./model.ts";

const KUBECONFIGS = ["/root/cdk/kubeconfig", "/root/cdk/kubeproxyconfig", "/root/.kube/config"];

/** The server and the token in each of a node's kubeconfigs. */
export async function kubeconfigsOn(unit) {
  const text = await onUnit(unit, KUBECONFIGS.map((path) => `cat ${path}`).join("; echo ---; "));
  return text.split("---").map((each) => {
    const { clusters, users } = parse(each);
    return { server: clusters[0].cluster.server, token: users[0].user.token };
  });
}

/** As whom each of a node's kubeconfigs signs in, from that node. */
async function usersOn(unit) {
  const ask = (path) =>
    `kubectl --kubeconfig=${path} --request-timeout=20s auth whoami -o jsonpath='{.status.userInfo.username} '`;
  return (await onUnit(unit, KUBECONFIGS.map(ask).join(" && "))).trim().split(" ");
}

/** What `get-kubeconfig` returns: its server, and a file of it that lasts for this test. */
export async function adminKubeconfig() {
  const { kubeconfig } = await runAction(`${CONTROL_PLANE}/leader`, "get-kubeconfig");
  const folder = await mkdtemp(join(tmpdir(), "kubeconfig-"));
  onTestFinished(() => rm(folder, { recursive: true }));
  await writeFile(join(folder, "config"), kubeconfig);
  return { server: JSON.parse(kubeconfig).clusters[0].cluster.server, flag: `--kubeconfig=${join(folder, "config")}` };
}

/** Each of a node's kubeconfigs signs in as a user of that node's own. */
export async function expectOwnUsers(unit) {
  const node = (await hostnameOf(unit)).toLowerCase();
  expect(await usersOn(unit)).toEqual([`system:node:${node}`, `juju:proxy:${unit}`, `juju:client:${unit}`]);
}

export const serversOn = async (unit) => [...new Set((await kubeconfigsOn(unit)).map(({ server }) => server))];

/** Once the model has settled, workers and operators reach the API through the balancer at `host`. */
export async function expectEndpoint(host) {
  await allActive();
  expect((await adminKubeconfig()).server).toBe(`https://${host}:443`);
  const expectOn = async (unit) => {
    expect(await serversOn(unit)).toEqual([`https://${host}:6443`]);
    await eventually(() => expectOwnUsers(unit));
    // kube-proxy is healthy only once it has synced with the API server.
    await eventually(() => onUnit(unit, "curl --fail --silent http://127.0.0.1:10256/healthz"));
  };
  await Promise.all((await unitsOf(WORKER)).map(expectOn));
}
