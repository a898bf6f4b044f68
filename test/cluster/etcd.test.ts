import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { allActive, unitsOf } from "./support/credentials.ts";
import { hooksDuring, juju, labctl, onUnit, units, useLab } from "./support/lab.ts";
import { writeCharm } from "./support/shell-charm.ts";

const TLS = "/var/snap/etcd/common";
const etcdctl = (unit, command) =>
  onUnit(
    unit,
    `ETCDCTL_API=3 etcd.etcdctl --endpoints=https://127.0.0.1:2379 --cacert=${TLS}/ca.crt --cert=${TLS}/client.crt --key=${TLS}/client.key ${command}`,
  );

let clusterId;

/** There is one cluster, it has kept its data, and its voters are exactly the units. */
async function expectMembersToBeTheUnits() {
  await allActive();
  const names = await unitsOf("etcd");
  for (const unit of names) {
    const text = await etcdctl(unit, "member list --write-out=json");
    clusterId ??= /"cluster_id":(\d+)/.exec(text)[1];
    expect(text).toContain(`"cluster_id":${clusterId}`);
    const members = JSON.parse(text).members.map(({ name, isLearner }) => (isLearner ? "a learner" : name));
    expect(members.sort()).toEqual(names.map((name) => name.replace("/", "")).sort());
    expect(await etcdctl(unit, "get kept --print-value-only")).toBe("yes");
  }
}

/** The tests are one story, on one cluster. */
useLab("--empty");

beforeAll(async () => {
  await juju("deploy", "./dist/easyrsa.charm");
  await juju("deploy", "./dist/etcd.charm", "-n", "3");
  await juju("integrate", "etcd", "easyrsa");
  await allActive();
  await etcdctl("etcd/0", "put kept yes");
});

test("three units form one cluster", expectMembersToBeTheUnits);

test("C20: after a change of leader and a reboot, two units join at once, and no member restarts for them", async () => {
  await labctl("leader", "etcd/2");
  await labctl("power-off", "etcd/0");
  await labctl("power-on", "etcd/0");
  await allActive();

  const hooks = await hooksDuring(async () => {
    await juju("add-unit", "etcd", "-n", "2");
    await allActive();
  });
  const restarted = hooks.filter(({ restarts }) => restarts.includes("snap.etcd.etcd.service")).map(({ unit }) => unit);
  expect([...new Set(restarted)].sort()).toEqual(["etcd/3", "etcd/4"]);
  await expectMembersToBeTheUnits();
});

test("C19: the first three leave, one of them by force", async () => {
  await juju("remove-unit", "etcd/0", "--force", "--no-prompt");
  await expectMembersToBeTheUnits();
  await juju("remove-unit", "etcd/1", "etcd/2", "--no-prompt");
  await expectMembersToBeTheUnits();
  expect(await unitsOf("etcd")).toEqual(["etcd/3", "etcd/4"]);
});

test("F5: a unit leaves, the CA's relation is remade, and a unit on the old machine joins with the old data set aside", async () => {
  const folder = await mkdtemp(join(tmpdir(), "keeper-"));
  onTestFinished(() => rm(folder, { recursive: true }));
  const metadata = { name: "keeper", summary: "Keeps a machine", description: "Keeps a machine" };
  const keeper = await writeCharm(join(folder, "keeper.charm"), {
    "metadata.yaml": metadata,
    dispatch: "#!/bin/sh\nstatus-set active\n",
  });
  const { machine } = (await units())["etcd/3"];
  await juju("deploy", keeper, "--to", machine);
  await juju("remove-unit", "etcd/3", "--no-prompt");
  await expectMembersToBeTheUnits();

  await juju("remove-relation", "etcd", "easyrsa");
  await labctl("settle");
  expect((await units())["etcd/4"]["workload-status"].message).toMatch(/^Missing certificates relation/);
  await juju("integrate", "etcd", "easyrsa");
  await juju("add-unit", "etcd", "--to", machine);
  await expectMembersToBeTheUnits();

  expect(await unitsOf("etcd")).toEqual(["etcd/4", "etcd/5"]);
  expect(await onUnit("etcd/5", `ls ${TLS}/set-aside/*/wal`)).toMatch(/\.wal/);
});
