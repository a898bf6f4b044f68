/** Puts a running cluster's control plane and workers in the state that the Python charms keep. */

import { defineCharm } from "../../../src/juju/index.ts";
import { ensureFile } from "../../../src/machine/files.ts";
import { CHARMS } from "../../../src/partners/cluster.ts";
import { listIn, NODES, SECRETS } from "../../../src/partners/objects.ts";
import { decodeToken } from "../../../src/partners/token-webhook.ts";

export const SIGNING_KEY = "/root/cdk/serviceaccount.key";
const KEYS = "/root/cdk/encryption-keys.json";
const STORE_KEYS = "/root/cdk/auth-webhook/store-keys.json";
const API_ARGS = "/var/snap/kube-apiserver/current/args";

let secrets = 0;

export function addPythonToken(
  { daemons },
  { owner, user, groups = [], value = `${owner}::${`${++secrets}`.padStart(32, "x")}` },
) {
  // Its random part is all digits here, which is as like one of ours as it can get.
  const name = `auth-${owner.toLowerCase().replace(/[^0-9a-z.-]+/g, "-")}-${`${++secrets}`.padStart(10, "0")}`;
  const data = { uid: btoa(owner), username: btoa(user), password: btoa(value), groups: btoa(groups.join()) };
  daemons.objects.set(`${SECRETS}/${name}`, { type: "juju.is/token-auth", metadata: { name }, data });
  return value;
}

/** Has the name and the surface of `charm`, and runs `steps` in its place. */
function impostor({ definition }, steps) {
  const leaveState = ({ host, model }) => {
    // It asks for no certificates, so those of before have to do.
    const keys = { path: `${model.stateDir}/certificates.json`, mode: 0o600 };
    const content = host.files.read(keys.path);
    host.files.remove("/var/lib/charm-state");
    if (content) ensureFile(host.files, { ...keys, content });
    host.files.write(`${model.charmDir}/.unit-state.db`, "SQLite", 0o600);
  };
  return defineCharm({ ...definition, actions: {}, steps: [leaveState, ...steps], teardown: [] });
}

async function clear(bag, isKept = (_key) => false) {
  for (const key of Object.keys(await bag.read())) if (!isKept(key)) bag.update({ [key]: undefined });
}

/** With `isReactive`, the name and the key are in leader settings, as before 1.29. */
export async function goBackToPython(cluster, { isReactive = false } = {}) {
  const { model, daemons } = cluster;
  const [name, key] = [
    cluster.bags("cp:peer").cp.applicationData["cluster-name"],
    cluster.hostsOf("cp")[0].disk.read(SIGNING_KEY),
  ];
  const old = listIn(daemons.objects, SECRETS).map(decodeToken);
  for (const token of old) daemons.objects.delete(`${SECRETS}/${token.name}`);
  for (const token of old) if (!token.user.startsWith("juju:")) addPythonToken(cluster, token);
  const proxy = addPythonToken(cluster, { owner: "kube-proxy", user: "system:kube-proxy" });
  for (const node of listIn(daemons.objects, NODES)) node.metadata.annotations = {};

  const valueFor = (user) => old.find((token) => token.user === user).value;
  const entries = cluster.unitsOf("w").map((scope) => {
    const user = `system:node:${cluster.nodeNameOf(scope)}`;
    return [user, { scope, kubelet_token: valueFor(user), proxy_token: proxy, client_token: valueFor("admin") }];
  });
  const monitors = old.filter(({ user }) => user.startsWith("system:cos:")).map(({ user, value }) => [user, value]);

  async function controlPlane({ host, model }) {
    host.files.remove(KEYS);
    // Python's webhook takes any token in the store, and the fake stands in for it.
    host.files.write(STORE_KEYS, JSON.stringify({ data: { keys: ["plain"] } }), 0o600);
    host.files.write(API_ARGS, host.files.read(API_ARGS).replace(/--encryption-provider-config=\S+/, ""), 0o600);
    const [[peer], [control], [tokens]] = await Promise.all(["peer", "kube-control", "tokens"].map(model.relations));
    if (!(await model.unit.isLeader())) return;
    for (const { label } of await model.secrets.owned()) await model.secrets.remove(label);
    for (const { ownApp } of [peer, control, tokens]) await clear(ownApp);
    if (isReactive) model.app.leaderSettings.update({ cluster_tag: name, [SIGNING_KEY]: key });
    else peer.ownApp.update({ "cluster-name": name, "service-account-key": key });
    control.ownUnit.update({ creds: JSON.stringify(Object.fromEntries(entries)) });
    tokens.ownUnit.update({ tokens: JSON.stringify(Object.fromEntries(monitors)) });
  }
  async function worker({ model }) {
    for (const { ownUnit } of await model.relations("kube-control")) ownUnit.update({ schema_vers: "[0]" });
  }

  for (const host of [...cluster.hostsOf("cp"), ...cluster.hostsOf("w")]) host.onCommand("python3", () => "{}");
  model.clock.advance(1000);
  model.refresh("w", impostor(CHARMS.w, [worker]));
  model.refresh("cp", impostor(CHARMS.cp, [controlPlane]));
  await cluster.settle();
  return { name, key, proxy };
}
