import assert from "node:assert/strict";
import { listIn, SECRETS } from "../../../../src/partners/objects.ts";
import { FakePods } from "../../world/pods.ts";
import { keysOn, SecretStorage } from "../../world/secret-storage.ts";
import { choose } from "../meddling.ts";

/** The leader's status while a control plane is off. */
export const excused =
  /^waiting: Waiting for cp\/.* to (load encryption|load the token store|encrypt with|stop encrypting)/;

export function watchStorage(run) {
  const isLiving = (host) => run.living("cp").some((unit) => run.model.host(unit) === host);
  return new SecretStorage(run.cluster.daemons, run.violations, isLiving);
}

const isEncrypting = ({ model }) => model.view.application("cp").userConfig["encrypt-secrets"] !== false;
const isSealing = ({ model }) => model.view.application("cp").userConfig["seal-tokens"] !== false;

function toggleEncryption(run) {
  // Any sooner, and a control plane that is off could rightly keep the whole cluster from starting.
  if (!run.model.view.relations("cp:peer")[0]?.ends[0].applicationData["service-cidr"]) return undefined;
  const encrypts = !isEncrypting(run);
  run.model.configure("cp", { "encrypt-secrets": encrypts });
  return `config cp encrypt-secrets=${encrypts}`;
}

export const operations = {
  toggleEncryption,

  toggleSealing(run) {
    const seals = !isSealing(run);
    run.model.configure("cp", { "seal-tokens": seals });
    return `config cp seal-tokens=${seals}`;
  },

  rotateEncryptionKey(run) {
    if (!isEncrypting(run)) return toggleEncryption(run);
    const leader = run.cluster.leaderOf("cp");
    return (
      leader && run.attempt(() => run.model.runAction(leader, "rotate-encryption-key")) && "rotate the encryption key"
    );
  },

  removeBusyWorker(run, [a, b, c]) {
    const workers = run.living(choose(run.workerApps, a));
    if (workers.length < 2) return undefined;
    const unit = choose(workers, b);
    const [node, isGuarded] = [run.cluster.nodeNameOf(unit), c % 2 === 0];
    run.pods ??= new FakePods(run.cluster.daemons);
    // An empty etcd has to stay so, to show that no cluster was made on it.
    if (run.cluster.nodeNames.includes(node)) run.pods.add(node, node);
    if (isGuarded) run.pods.guarded.add(node);
    run.model.removeUnit(unit);
    return `remove ${unit}, with a pod${isGuarded ? " that a budget holds" : ""}`;
  },
};

export async function check(run) {
  for (let round = 0; round < 3 && /earlier values/.test(run.cluster.statusOf(run.cluster.leaderOf("cp"))); round++)
    await run.recover(1);
  const cordoned = run.cluster.daemons.nodes.filter(({ spec }) => spec?.unschedulable);
  assert.deepEqual(cordoned, [], "A cordoned Node was left behind");

  const { keys: accepted = "plain", writer: sealer = "plain" } =
    run.model.view.secrets().find(({ label }) => label === "token-store-keys")?.content ?? {};
  assert.deepEqual([accepted, sealer !== "plain"], [sealer, isSealing(run)], "The token store's keys have not settled");
  const strays = listIn(run.cluster.daemons.objects, SECRETS).filter(({ data }) => !data.password !== isSealing(run));
  assert.deepEqual(strays, [], "A token is not stored as seal-tokens says");

  const { content = {} } = run.model.view.secrets().find(({ label }) => label === "encryption-keys") ?? {};
  const keys = Object.keys(content).filter((field) => /^key\d+$/.test(field));
  const writer = isEncrypting(run) ? `key${keys.length}` : "identity";
  assert.deepEqual(run.storage.inUse, [writer], `Secrets are stored with ${run.storage.inUse}, not ${writer}`);
  for (const host of run.cluster.hostsOf("cp")) {
    const loaded = keysOn(host).map(({ name }) => name);
    const count = isEncrypting(run) ? 2 : keys.length + 1;
    assert.deepEqual([loaded[0], loaded.length], [writer, count], `${host.hostname()} has ${loaded}`);
  }
  const published = JSON.stringify([run.model.view.logs, run.model.view.relations("cp:peer")]);
  for (const key of keys) assert(!published.includes(content[key]), `${key} is in a log or in peer data`);
}
