import { expect } from "vitest";
import { bearer } from "../../src/partners/bearer.ts";
import { decodeToken } from "../../src/partners/token-webhook.ts";
import { addEtcdTools } from "../support/world/etcd-tools.ts";
import { act, allActive, expectJoined, up } from "./support.ts";

export const NOTE = "/api/v1/namespaces/default/services/note";

export async function upWithTools(shape = {}) {
  const cluster = await up(shape);
  for (const host of cluster.hostsOf("etcd")) addEtcdTools(host, cluster.daemons);
  return cluster;
}

export const onLeader = (cluster, app, action, params = {}) => act(cluster, cluster.leaderOf(app), action, params);

export function writeNote(cluster, text) {
  cluster.daemons.objects.set(NOTE, { metadata: { name: "note" }, text });
}

export async function takeSnapshot(cluster) {
  const { snapshot } = await onLeader(cluster, "etcd", "snapshot");
  cluster.model.clock.advance(1000);
  return cluster.model.host(cluster.leaderOf("etcd")).disk.read(snapshot.path);
}

/** The Secret as it would be without `seal-tokens`. */
function unsealed(secret) {
  if (!secret.data?.sealed) return secret;
  const { sealed: _, ...data } = secret.data;
  const annotations = { ...secret.metadata.annotations, "juju.is/token-format": "1" };
  return {
    ...secret,
    metadata: { ...secret.metadata, annotations },
    data: { ...data, password: btoa(decodeToken(secret).value) },
  };
}

/** A snapshot's database, with no keys sealed in it and plain tokens. */
export const asOfLastRelease = ({ objects, ...database }) => ({
  ...database,
  keys: {},
  objects: objects.map(([path, object]) => [path, unsealed(object)]),
});

export async function attach(cluster, archive) {
  cluster.model.attachResource("etcd", "snapshot", archive);
  await cluster.settle();
}

const runningServers = (cluster) => cluster.unitsOf("cp").filter((unit) => cluster.model.host(unit).isOn);

function ask(cluster, unit, token, path) {
  const access = { ...cluster.kubeconfig(unit, "client"), ...(token && { token }) };
  return cluster.daemons.network.attempt(cluster.model.host(unit), bearer(access, "GET", path));
}

/** What each API server has in its cache. */
export const cachedNotes = (cluster) =>
  runningServers(cluster).map(
    (unit) => JSON.parse(ask(cluster, unit, undefined, `${NOTE}?resourceVersion=0`).body).text,
  );

/** Whether each API server takes the token. */
export const takenBy = (cluster, token) =>
  runningServers(cluster).map((unit) => ask(cluster, unit, token, "/api")?.status === 200);

export const adminToken = (cluster) => cluster.kubeconfig(cluster.leaderOf("cp"), "client").token;

export async function createUser(cluster, name, unit = cluster.leaderOf("cp")) {
  await act(cluster, unit, "user-create", { name });
  return cluster.daemons.tokens.find(({ user }) => user === name).value;
}

/** Every unit is active on the data with this note, and the Nodes and tokens are those of the units and no others. */
export async function expectRestored(cluster, text) {
  await allActive(cluster);
  const nodes = cluster.model.view.units().flatMap(({ id }) => (/^(cp|w)\//.test(id) ? id : []));
  expect(cachedNotes(cluster)).toEqual(runningServers(cluster).map(() => text));
  expect(cluster.nodeNames).toEqual(nodes.map((unit) => cluster.nodeNameOf(unit)).sort());
  for (const unit of nodes.filter((unit) => unit.startsWith("w/"))) expectJoined(cluster, unit);
  const kubelets = cluster.daemons.tokens.filter(({ user }) => user.startsWith("system:node:"));
  expect(kubelets.map(({ owner }) => owner).sort()).toEqual(nodes.sort());
  expect(cluster.daemons.tokens.filter(({ user }) => user === "admin")).toHaveLength(1);
}
