import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { writeCharm } from "../../lab/src/shell-charm.ts";
import { ETCD_FOLDER, ETCD_SERVICE, etcdctl, membersOn, membersRestartedIn } from "./support/etcd.ts";
import { eventually, juju, labctl, onUnit, runAction } from "./support/lab.ts";
import { allActive, hooksDuring, leaderOf, statusOf, units, unitsOf } from "./support/model.ts";
import { useLab, useScratchFolder } from "./support/setup.ts";

let port = 2379;
let clusterId;
/** By series, their paths on etcd/1. */
const snapshots = {};

const PLAIN_ETCDCTL = "etcd.etcdctl --endpoints=http://127.0.0.1:4001";

const keptOn = (unit) => etcdctl(unit, "get kept --print-value-only", port);

/** There is one cluster, it has kept its data, and its voters are exactly the units. */
async function expectMembersToBeTheUnits() {
  await allActive();
  const all = await unitsOf("etcd");
  const expectOn = async (unit) => {
    const members = await membersOn(unit, port);
    clusterId ??= members.id;
    expect(members).toEqual({ id: clusterId, names: all.map((name) => name.replace("/", "")).sort() });
    expect(await keptOn(unit)).toBe("yes");
  };
  await Promise.all(all.map(expectOn));
}

async function restore(pack) {
  const file = join(folder, "snapshot.tar.gz");
  await writeFile(file, Buffer.from(await onUnit("etcd/1", `${pack} | base64`), "base64"));
  await juju("attach-resource", "etcd", `snapshot=${file}`);
  await labctl("settle");
  return runAction(await leaderOf("etcd"), "restore");
}

async function expectRestored(series) {
  clusterId = undefined;
  await expectMembersToBeTheUnits();
  expect(await etcdctl("etcd/0", "get series --print-value-only", port)).toBe(series);
}

/** Afterwards `channel` is unset, so the units that join later have to find the series for themselves. */
async function upgradeTo(series) {
  await juju("config", "etcd", `channel=${series}/stable`);
  await expectMembersToBeTheUnits();
  for (const unit of await unitsOf("etcd")) {
    const versions = JSON.parse(await onUnit(unit, "curl --silent http://127.0.0.1:4001/version"));
    expect(versions.etcdserver).toMatch(`${series}.`);
  }
  await juju("config", "etcd", "--reset", "channel");
}

function describeSeries(series) {
  describe(`on ${series}`, () => {
    test("the actions that look after a member work, and so does the timer's snapshot", async () => {
      await etcdctl("etcd/0", `put series ${series}`, port);
      expect((await runAction("etcd/1", "health")).output).toMatch(/cluster is healthy$/);
      expect((await runAction("etcd/1", "compact", "physical=true")).output).toMatch(/^compacted revision \d+/);
      expect((await runAction("etcd/1", "defrag")).output).toMatch(/^Finished defragmenting/);
      expect((await runAction("etcd/1", "alarm-list")).output ?? "").toBe("");
      expect((await runAction("etcd/1", "doctor")).healthy).toBe("true");
      const files = "/var/backups/etcd/*";
      const backUp = `rm -f ${files} && systemctl start etcd-backup.service && stat -c %a ${files} && tar tf ${files}`;
      expect(await onUnit("etcd/1", backUp)).toBe("600\n./db");
    });

    test("a damaged snapshot is refused, and a whole one brings the old value back on every member", async () => {
      const { path } = (await runAction("etcd/1", "snapshot")).snapshot;
      snapshots[series] = path;
      await etcdctl("etcd/0", "put kept no", port);

      const damage = `cd $(mktemp -d) && tar xf ${path} && sed -i s/kept/kelp/ db && tar cz ./db`;
      await expect(restore(damage)).rejects.toThrow(/expected sha256/);
      expect(await keptOn("etcd/0")).toBe("no");

      await restore(`cat ${path}`);
      await expectRestored(series);
    });
  });
}

/** The tests are one story, on one cluster. */
useLab("test/cluster/etcd-bundle.yaml");
const folder = useScratchFolder();

beforeAll(async () => {
  await etcdctl("etcd/0", "put kept yes");
});

test("three units form one cluster, on 3.4", expectMembersToBeTheUnits);

test("new ports, addresses and ciphers reach every member with one restart each", async () => {
  port = 12379;
  const suites = "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256";
  const options = {
    port,
    management_port: 12380,
    bind_to_all_interfaces: false,
    bind_with_insecure_http: true,
    tls_cipher_suites: suites,
  };
  const hooks = await hooksDuring(() =>
    juju("config", "etcd", ...Object.entries(options).map((pair) => pair.join("="))),
  );
  expect(membersRestartedIn(hooks).sort()).toEqual(await unitsOf("etcd"));
  await expectMembersToBeTheUnits();
  const members = await onUnit("etcd/0", `${PLAIN_ETCDCTL} member list`);
  expect(members.match(/:12380, .*:12379/g)).toHaveLength(3);
});

test("3.6 is refused by name, and nothing restarts", async () => {
  const hooks = await hooksDuring(() => juju("config", "etcd", "channel=3.6/stable"));
  expect(membersRestartedIn(hooks)).toEqual([]);
  expect((await units())["etcd/0"]["workload-status"].message).toMatch("from etcd 3.4 to 3.6: it cannot skip a series");
  await juju("config", "etcd", "--reset", "channel");
  await allActive();
});

test("all three machines boot with new addresses, and the same cluster serves the same keys", async () => {
  const all = await unitsOf("etcd");
  const addresses = async () => Object.values(await units()).map((unit) => unit["public-address"]);
  const before = await addresses();
  await Promise.all(all.map((unit) => labctl("power-off", unit)));
  await Promise.all(all.map((unit) => labctl("power-on", unit, "--new-address")));
  await expectMembersToBeTheUnits();

  const fresh = (await addresses()).filter((address) => !before.includes(address));
  const listed = (await onUnit("etcd/0", `${PLAIN_ETCDCTL} member list`)).match(/[\d.]+(?=:12380)/g);
  expect(listed.sort()).toEqual(fresh.sort());
  for (const unit of all) expect(await onUnit(unit, "iptables --table nat --list-rules")).not.toMatch("DNAT");
});

describeSeries("3.4");

test("the members move to 3.5, and none takes another for removed, though no key was written since they joined", async () => {
  await upgradeTo("3.5");
  const records = `${PLAIN_ETCDCTL} member list | sed 's/,.*/removed/'`;
  const count = `${records} | grep -cFf - /var/snap/etcd/current/member/snap/db || true`;
  for (const unit of await unitsOf("etcd")) expect(await onUnit(unit, count)).toBe("0");
});

describeSeries("3.5");

test("the members move to 3.6, though their logs hold a v2 request", async () => {
  // The restore has emptied the logs. With v2 on, a health check is such a request.
  const restart = `systemctl restart ${ETCD_SERVICE}`;
  await onUnit("etcd/0", `echo 'enable-v2: true' >>${ETCD_FOLDER}/etcd.conf.yml && ${restart}`);
  await eventually(() => onUnit("etcd/0", "curl --fail --silent http://127.0.0.1:4001/health"));
  await onUnit("etcd/0", `sed -i /enable-v2/d ${ETCD_FOLDER}/etcd.conf.yml && ${restart}`);
  await eventually(() => keptOn("etcd/0"));
  await expect(onUnit("etcd/1", "etcd.etcdutl check v2store --data-dir=/var/snap/etcd/current")).rejects.toThrow(
    "custom v2 content",
  );
  await upgradeTo("3.6");
});

describeSeries("3.6");

test("3.6 restores the snapshot of 3.4", async () => {
  await restore(`cat ${snapshots["3.4"]}`);
  await expectRestored("3.4");
});

test("after a change of leader and a reboot, two units join at once, and no member restarts for them", async () => {
  await labctl("leader", "etcd/2");
  await labctl("power-off", "etcd/0");
  await labctl("power-on", "etcd/0");
  await allActive();

  const hooks = await hooksDuring(async () => {
    await juju("add-unit", "etcd", "-n", "2");
    await allActive();
  });
  expect([...new Set(membersRestartedIn(hooks))].sort()).toEqual(["etcd/3", "etcd/4"]);
  await expectMembersToBeTheUnits();
});

test("the first three leave, one of them by force", async () => {
  await juju("remove-unit", "etcd/0", "--force", "--no-wait", "--no-prompt");
  await expectMembersToBeTheUnits();
  await juju("remove-unit", "etcd/1", "etcd/2", "--no-prompt");
  await expectMembersToBeTheUnits();
  expect(await unitsOf("etcd")).toEqual(["etcd/3", "etcd/4"]);
});

test("a unit leaves, and a unit on the old machine joins with the old data set aside", async () => {
  const metadata = { name: "keeper", summary: "Keeps a machine", description: "Keeps a machine" };
  const keeper = await writeCharm(join(folder, "keeper.charm"), {
    "metadata.yaml": metadata,
    dispatch: "#!/bin/sh\nstatus-set active\n",
  });
  const { machine } = (await units())["etcd/3"];
  await juju("deploy", keeper, "--to", machine);
  await juju("remove-unit", "etcd/3", "--no-prompt");
  await expectMembersToBeTheUnits();

  await juju("add-unit", "etcd", "--to", machine);
  await expectMembersToBeTheUnits();

  expect(await unitsOf("etcd")).toEqual(["etcd/4", "etcd/5"]);
  expect(await onUnit("etcd/5", `ls ${ETCD_FOLDER}/set-aside/*/wal`)).toMatch(/\.wal/);
});

/** Brings Juju's retries forward, since they back off and `settle` gives up on a unit in error. */
const retryUntilOnly = (successor) =>
  eventually(async () => {
    await juju("resolved", "--all");
    expect(await unitsOf("etcd")).toEqual([successor]);
  });

test("the last unit is held, though its member is stopped, and goes once a newcomer has its data", async () => {
  const [first, last] = await unitsOf("etcd");
  await hooksDuring(() => juju("remove-unit", first, "--no-prompt"));
  await onUnit(last, `systemctl stop ${ETCD_SERVICE}`);
  await juju("remove-unit", last, "--no-prompt");
  await eventually(async () => expect(await statusOf(last)).toMatch(/^error: hook failed/));
  const { faults } = await runAction(last, "doctor");
  expect(faults[1]).toMatchObject({ code: "removal-held", mend: "juju add-unit etcd" });
  expect(await keptOn(last)).toBe("yes");

  await juju("add-unit", "etcd");
  const successor = (await unitsOf("etcd")).find((unit) => unit !== last);
  await eventually(async () => expect(await statusOf(successor)).toMatch(/^active/));
  await retryUntilOnly(successor);
  await expectMembersToBeTheUnits();
});
