import { expect } from "vitest";
import { Cluster, KUBECONFIGS } from "../../src/partners/cluster.ts";
import { verifyPair } from "../../src/pki/certificate.ts";
import { loadIdentity } from "../../src/pki/store.ts";

export const ROLES = Object.keys(KUBECONFIGS);
export const HOUR = 60 * 60_000;

/** A settled cluster in which every unit is active. It has no CNI unless asked, since that is cheaper. */
export async function up(shape = {}) {
  const cluster = new Cluster({ cni: false, ...shape });
  await allActive(cluster);
  return cluster;
}

/** Runs the hooks that are due, which never include `update-status`, and resolves to them. */
export async function allActive(cluster) {
  const hooks = await cluster.settle();
  expect(cluster.troubles).toEqual({});
  return hooks;
}

export const tokensOf = (cluster, owner) => cluster.daemons.tokens.filter((token) => token.owner === owner);

export const kubeconfigsOf = (cluster, unit) => ROLES.map((role) => cluster.kubeconfig(unit, role));

/** Whether the API server of a running control plane takes the token of each kubeconfig. */
export function accepted(cluster, kubeconfigs) {
  const host = cluster.hostsOf("cp").find(({ isOn }) => isOn);
  return kubeconfigs.map((access) => !!cluster.daemons.whoAmI(host, { ...access, url: "https://127.0.0.1:6443" }));
}

/** The worker has a Node, and each of its kubeconfigs signs in as that worker. */
export function expectJoined(cluster, unit) {
  const node = cluster.nodeNameOf(unit);
  const kubelet = cluster.daemons.tokens.find(({ user }) => user === `system:node:${node}`);
  expect(cluster.nodeNames).toContain(node);
  expect(ROLES.map((role) => cluster.whoIs(unit, role))).toEqual([
    `system:node:${node}`,
    `juju:proxy:${kubelet.owner}`,
    `juju:client:${kubelet.owner}`,
  ]);
}

export function sansOf(cluster, unit, directory = "/root/cdk") {
  const { server, ca } = loadIdentity(cluster.model.host(unit).disk, directory);
  return verifyPair(server, ca).sans;
}

export const restartsIn = (hooks) => hooks.flatMap(({ unit, restarts }) => restarts.map((name) => `${unit} ${name}`));

export const followerOf = (cluster, app) =>
  cluster.unitsOf(app).find((unit) => unit !== cluster.leaderOf(app) && cluster.model.host(unit).isOn);

export async function act(cluster, unit, action, params = {}) {
  const { status, message, results } = await cluster.model.run(unit, action, params);
  expect([status, message]).toEqual(["completed", ""]);
  return results;
}

/** Writes a databag behind its charm's back. No other unit hears of it yet. */
export async function writeBag({ model }, unit, relationId, settings) {
  const task = model.exec(unit, `relation-set -r ${relationId} ${settings}`);
  while (task.status === "pending") await model.step(unit);
}
