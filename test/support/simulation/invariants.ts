import assert from "node:assert/strict";
import { isDeepStrictEqual } from "node:util";
import { readHttpsUrl } from "../../../src/net/url.ts";
import { KUBECONFIGS } from "../../../src/partners/cluster.ts";
import { readFlags, readKubeconfig } from "../../../src/partners/reading.ts";
import { isTrusted } from "../../../src/partners/tls.ts";
import { etcdHoldingsOf } from "../world/certificates.ts";

const workersOf = (run) => run.workerApps.flatMap((app) => run.living(app));

/** The name under which the control plane knows a worker. */
function ownerOf({ cluster }, unit) {
  const [app, number] = unit.split("/");
  return `${cluster.bags(`${app}:kube-control`)[app].alias}/${number}`;
}

/** Every worker is active, is registered, and signs in with the current tokens, all its own. */
export function checkWorkers(run, isExcused = (_status) => false) {
  const { cluster } = run;
  const troubles = Object.entries(cluster.troubles).filter(([, status]) => !isExcused(status));
  assert.deepEqual(troubles, [], `Not every unit is active: ${JSON.stringify(troubles)}`);
  for (const unit of workersOf(run)) {
    const [owner, node] = [ownerOf(run, unit), cluster.nodeNameOf(unit)];
    const users = { kubelet: `system:node:${node}`, proxy: `juju:proxy:${owner}`, client: `juju:client:${owner}` };
    for (const [role, user] of Object.entries(users)) {
      assert.equal(cluster.whoIs(unit, role), user, `The ${role} kubeconfig of ${unit} does not sign in as ${user}`);
    }
    const held = cluster.daemons.tokens.filter((token) => token.owner === owner).map(({ user }) => user);
    assert.deepEqual(held.sort(), [...Object.values(users), `system:cos:${node}`].sort(), `${unit} owns ${held}`);
    assert(cluster.nodeNames.includes(node), `${unit} has no Node`);
  }
}

export function checkFinalState(run) {
  checkWorkers(run);
  checkRights(run);
  checkNothingIsLeftOver(run);
  checkFollowersAreSilent(run);
  checkUrls(run);
  checkOneOfEach(run);
}

/** Only the named application has admin rights, and its Nodes have the taints of its option either way. */
function checkRights(run) {
  const { cluster, model } = run;
  const configOf = (app) => model.view.application(app).userConfig;
  for (const unit of workersOf(run)) {
    const [app, owner] = [unit.split("/")[0], ownerOf(run, unit)];
    const isAdmin = cluster.daemons.tokens.some(
      (token) => token.owner === owner && token.groups.includes("system:masters"),
    );
    assert.equal(isAdmin, app === configOf("cp")["admin-applications"], `${unit} has the wrong rights`);
    const { spec } = cluster.daemons.nodes.find(({ metadata }) => metadata.name === cluster.nodeNameOf(unit));
    assert.equal(spec.taints.length, configOf(app).taints ? 1 : 0, `${unit} has the wrong taints`);
  }
}

function checkNothingIsLeftOver(run) {
  const { cluster, model } = run;
  const dying = model.view.units().filter(({ dying }) => dying);
  assert.deepEqual(
    dying.map(({ id }) => id),
    [],
    "A removal never ended",
  );
  const owners = new Set([...run.living("cp"), ...workersOf(run).map((unit) => ownerOf(run, unit))]);
  const strays = cluster.daemons.tokens.filter(({ owner }) => owner.includes("/") && !owners.has(owner));
  assert.deepEqual(
    strays.map(({ name }) => name),
    [],
    "The tokens of a departed unit still work",
  );
  assert.equal(
    cluster.daemons.tokens.filter(({ user }) => user === "admin").length,
    1,
    "There is not exactly one admin token",
  );
  for (const unit of run.living("cp"))
    assert(cluster.nodeNames.includes(cluster.nodeNameOf(unit)), `${unit} has no Node`);
}

function checkFollowersAreSilent({ model }) {
  for (const app of ["cp", "ca"]) {
    const { leader } = model.view.application(app);
    const bags = model.view
      .relations(app)
      .flatMap(({ ends }) => Object.entries(ends.find(({ application }) => application === app).unitData));
    for (const [unit, bag] of bags) {
      assert(
        unit === leader || !(bag.creds || bag.tokens || bag["client.key"]),
        `${unit} follows, yet publishes credentials`,
      );
    }
  }
}

/** Each URL is in canonical form, and whoever answers there has a certificate that names it. */
function checkUrls(run) {
  const { cluster, model } = run;
  const published = model.view.relations("cp:kube-control").flatMap(({ ends }) => {
    const { applicationData, unitData } = ends.find(({ application }) => application === "cp");
    const lists = new Set([applicationData, ...Object.values(unitData)].map((bag) => bag["api-endpoints"]));
    assert.equal(lists.size, 1, `Control planes disagree: ${[...lists]}`);
    return JSON.parse([...lists][0]);
  });
  const controlPlanes = cluster.hostsOf("cp");
  const urls = [
    ...published,
    ...controlPlanes.flatMap((host) => readFlags(host, "kube-apiserver")["etcd-servers"].split(",")),
    ...controlPlanes.map((host) => readKubeconfig(host, "/home/ubuntu/config").url),
  ];
  for (const url of new Set(urls)) {
    assert(URL.canParse(url) && /^https:\/\/([\w.-]+|\[[0-9a-f]*:[0-9a-f:]+\]):\d+$/.test(url), `${url} is malformed`);
    const server = readHttpsUrl(url);
    const listener = cluster.daemons.network.dial(controlPlanes[0], server);
    const [unit] = run.living("cp");
    const { ca } = listener?.member ? etcdHoldingsOf(cluster, unit)[0] : cluster.kubeconfig(unit);
    assert(listener && isTrusted(listener, ca, server.address), `No certificate covers ${url}`);
  }
}

function checkOneOfEach(run) {
  const { cluster, model } = run;
  const roots = model.view.secrets().filter(({ label }) => label === "certificate-authority");
  const trusted = [...run.living("cp"), ...workersOf(run)].flatMap((unit) =>
    Object.keys(KUBECONFIGS).map((role) => cluster.kubeconfig(unit, role).ca),
  );
  assert.equal(new Set([...roots.map(({ content }) => content.cert), ...trusted]).size, 1, "There is more than one CA");
  // A founder that is removed before anybody hears of its cluster takes an empty one with it.
  assert.equal(
    cluster.daemons.etcd.clusters.filter(({ objects }) => objects.size > 0).length,
    1,
    "There was more than one etcd cluster",
  );
  assert.deepEqual(
    cluster.memberNames,
    run
      .living("etcd")
      .map((unit) => unit.replace("/", ""))
      .sort(),
    "The members are not the units",
  );
  for (const host of cluster.hostsOf("cp")) {
    assert.equal(
      readFlags(host, "kube-apiserver")["etcd-servers"].split(",").length,
      cluster.memberNames.length,
      "etcd-servers is stale",
    );
  }
}

const NEWEST_SEEN = "token-store.v1.newest-seen";
const CHANGING_TOOLS = /-(set|add|grant|revoke|remove|delete|port)$/;
const READS = /\/v3\/(kv\/range|maintenance\/status|cluster\/member\/list)$/;

/** A leader notes how far it has read the token store, and may only now come to a token that a peer made. */
function hasOnlySeenNewerToken({ [NEWEST_SEEN]: was, ...before }, { [NEWEST_SEEN]: is, ...after }) {
  return Number(is) > Number(was) && isDeepStrictEqual(before, after);
}

/** Another round of hooks changes nothing in Juju, on a machine or in the cluster. */
export async function checkAtRest(run) {
  const { model } = run;
  const first = model.trace.length;
  const before = new Map(model.view.units().map(({ id, state }) => [id, state]));
  for (const app of run.apps) for (const unit of run.living(app)) model.fire(unit, "config-changed");
  await run.advance(Number.POSITIVE_INFINITY);
  for (const { unit, writes, restarts, toolCalls, commands, requests } of model.trace.slice(first)) {
    const isCatchingUp = hasOnlySeenNewerToken(before.get(unit), model.view.unit(unit).state);
    const changes = [
      ...writes,
      ...restarts,
      ...toolCalls.filter(([tool]) => CHANGING_TOOLS.test(tool) && !(tool === "state-set" && isCatchingUp)),
      ...commands.filter(([, verb]) => verb !== "is-active"),
      ...requests
        .filter(({ method, url }) => method !== "GET" && !READS.test(url))
        .map(({ method, url }) => `${method} ${url}`),
    ];
    assert.deepEqual(changes, [], `${unit} is not at rest: ${changes.join("; ")}`);
  }
}

/** By shape as well as by value, and the mask counts too: it shows that a secret got as far as the redactor. */
export function checkNoLeaks({ model, cluster }) {
  const bootstrapTokens = cluster.daemons.hosts.flatMap(
    (host) => host.disk.read("/root/cdk/auth-webhook/bootstrap-token") ?? [],
  );
  const secret = new RegExp(["::[A-Za-z0-9]{32}", "PRIVATE KEY", "\\[redacted\\]", ...bootstrapTokens].join("|"));
  for (const { unit, hook, logs, toolCalls, commands } of model.trace) {
    // Statuses are set by hook tools, so their argv covers those too.
    const text = JSON.stringify([logs, toolCalls, commands]);
    const at = text.search(secret);
    if (at >= 0) assert.fail(`${unit} leaked a secret in ${hook}: ${text.slice(Math.max(0, at - 80), at + 20)}`);
  }
}
