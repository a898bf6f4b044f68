/** The manual's procedure after a break-in, run as it is written, against all that the lost machines and Juju held. */
import { readFileSync } from "node:fs";
import { beforeAll, expect, test } from "vitest";
import { SEALED_KEY } from "../../src/interfaces/etcd-recovery.ts";
import { fromSecret } from "../../src/kubernetes/tokens/token.ts";
import { listIn, SECRETS } from "../../src/partners/objects.ts";
import { unseal } from "../../src/pki/age.ts";
import { runMend } from "../support/mend.ts";
import { portsOpenTo } from "../support/world/etcd-clients.ts";
import { keysOn } from "../support/world/secret-storage.ts";
import { ServiceAccounts } from "../support/world/service-accounts.ts";
import { createUser, takenBy, upWithTools } from "./restore-support.ts";
import { allActive, expectJoined, HOUR } from "./support.ts";

const LOST = ["cp/1", "etcd/2", "lb/1"];

const matchesIn = (texts, pattern) => [...new Set(texts.flatMap((text) => text.match(pattern) ?? []))];
const privateKeysIn = (texts) =>
  matchesIn(texts, /-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]+/g).map((key) => key.replace(/\\+n|\s/g, ""));

function commandsInManual() {
  const manual = readFileSync(new URL("../../docs/how-to/respond-to-a-break-in.md", import.meta.url), "utf8");
  const [, script] = /## After a break-in.*?```sh\n(.*?)```/s.exec(manual);
  return script
    .replaceAll("kubernetes-control-plane", "cp")
    .replaceAll("easyrsa", "ca")
    .replace("UNIT", LOST.join(" "))
    .replaceAll("NAME", "ann")
    .split("\n")
    .flatMap((line) => line.replace(/#.*/, "").trim() || []);
}

let cluster;
let accounts;
let loot;

function takeLoot() {
  const { model, daemons } = cluster;
  const disks = LOST.map((unit) => model.host(unit).disk.snapshot("/"));
  const juju = [
    ...model.view.secrets().flatMap(({ content }) => Object.values(content)),
    JSON.stringify(model.view.relations()),
  ];
  const texts = [...disks.flatMap(Object.values), ...juju];
  const pairs = disks.flatMap((files) =>
    Object.keys(files).flatMap((path) => {
      const cert = files[path.replace(/\.key$/, ".crt").replace(/-key\.pem$/, "-cert.pem")];
      return /PRIVATE KEY/.test(files[path]) && /^-----BEGIN CERTIFICATE/.test(cert) ? { cert, key: files[path] } : [];
    }),
  );
  const storeKeys = matchesIn(texts, /[\da-f]{8}:[\w+/]{43}=/g);
  const opened = listIn(daemons.objects, SECRETS).map((secret) => fromSecret(secret, storeKeys).value);
  const account = accounts.issue(model.host("cp/1"));
  return { texts, pairs, storeKeys, account, tokens: [...opened, ...matchesIn(texts, /^\w{48}$/g)] };
}

/** For each kind of credential, whether any that was taken still gets anywhere. */
async function whatWorks() {
  const { model, daemons } = cluster;
  const [host, { keys }] = [model.host("cp/0"), JSON.parse(daemons.etcd.clusters.at(-1).keys[SEALED_KEY])];
  const signIn = (pair) => ({
    method: "GET",
    url: "https://127.0.0.1:6443/readyz",
    tls: { ca: host.disk.read("/root/cdk/ca.crt"), ...pair },
  });
  const recoveryKeys = matchesIn(loot.texts, /AGE-SECRET-KEY-1\w+/g);
  const onDisks = ["cp", "etcd", "lb", "w"]
    .flatMap((app) => cluster.hostsOf(app))
    .flatMap(({ disk }) => ["/root", "/srv", "/var/snap"].flatMap((folder) => Object.values(disk.snapshot(folder))));
  const taken = privateKeysIn(loot.texts);
  return {
    tokens: loot.tokens.some((token) => takenBy(cluster, token).includes(true)),
    serviceAccount: accounts.takenBy(loot.account).includes(true),
    certificateAtApi: loot.pairs.some((pair) => daemons.network.attempt(host, signIn(pair))?.status === 200),
    certificateAtEtcd: loot.pairs.some((pair) => portsOpenTo(cluster, pair).length > 0),
    privateKeyInUse: privateKeysIn(onDisks).some((key) => taken.includes(key)),
    storeKey: host.disk.read("/root/cdk/auth-webhook/store-keys.json").includes(loot.storeKeys[0]),
    encryptionKey: keysOn(host).some(({ secret }) => secret && loot.texts.some((text) => text.includes(secret))),
    recoveryKey: (await Promise.all(recoveryKeys.map((key) => unseal(keys, key)))).some(Boolean),
  };
}

beforeAll(async () => {
  cluster = await upWithTools({ cp: 2, etcd: 3, lb: 2 });
  accounts = new ServiceAccounts(cluster.daemons, []);
  await createUser(cluster, "ann");
  await allActive(cluster);
  loot = takeLoot();
});

test("removing the units leaves every kind of credential that they held in force", async () => {
  for (const unit of LOST) cluster.model.powerOff(cluster.machineOf(unit));
  await runMend(cluster, commandsInManual()[0]);
  await cluster.later();
  expect([cluster.troubles, cluster.unitsOf("etcd")]).toEqual([{}, ["etcd/0", "etcd/1"]]);
  expect(Object.entries(await whatWorks()).filter(([, works]) => !works)).toEqual([]);
});

test("after the rest of the procedure none works, and the cluster does", async () => {
  for (const command of commandsInManual().slice(1)) await runMend(cluster, command);
  await cluster.later(HOUR);
  expect(Object.entries(await whatWorks()).filter(([, works]) => works)).toEqual([]);
  expect([cluster.troubles, cluster.statusOf("cp/0")]).toEqual([{}, "active: Ready"]);
  expectJoined(cluster, "w/0");
});
