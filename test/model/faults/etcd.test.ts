import { expect } from "vitest";
import { FATAL_SNAPSHOT_COUNT, FATAL_VERSIONS } from "../../../src/partners/etcd.ts";
import { ETCD_CONFIG } from "../../../src/partners/etcd-config.ts";
import { json } from "../../../src/partners/network.ts";
import { consult, runMend, testFaults } from "../../support/mend.ts";
import { bootAt } from "../../support/world/moves.ts";
import { EtcdModel, SERVICE } from "../etcd-support.ts";

const STATE = "/var/lib/charm-state/etcd-0";
const TLS = "/var/snap/etcd/common";
const OTHERS = ["etcd/1", "etcd/2"];
const unit = "etcd/0";

const machinesOf = ({ model }, units) => units.map((unit) => model.view.unit(unit).machine);
const listenerOf = ({ model, daemons }) => daemons.network.dial(model.host(unit), { address: "127.0.0.1", port: 2379 });

/** Resolves to a unit that the options have blocked. */
const configure =
  (config) =>
  async ({ model }) => {
    model.configure("etcd", config);
    await model.settle();
    return model.view.units("etcd").find(({ status }) => status.status === "blocked").id;
  };

async function allRecovered(etcd) {
  await etcd.allActive();
  expect(etcd.cluster.voters.filter(({ host }) => host)).toHaveLength(3);
}

testFaults(() => new EtcdModel({ "3.6/stable": "3.6.17", "3.6/edge": FATAL_VERSIONS[3.6] }).deploy(3), {
  "a member that was stopped": {
    unit,
    provoke: ({ model }) => model.host(unit).systemd.stop(SERVICE),
    mendsItself: true,
  },
  "a config that was deleted": {
    unit,
    provoke: ({ model }) => model.host(unit).disk.remove(ETCD_CONFIG),
    mendsItself: true,
    recovered: ({ model }) => expect(model.host(unit).disk.read(ETCD_CONFIG)).toContain("name: etcd0"),
  },
  "a member that the cluster has removed": {
    unit,
    provoke(etcd) {
      etcd.cluster.members.delete(listenerOf(etcd).member.ID);
      etcd.model.host(unit).systemd.restart(SERVICE);
    },
    mendsItself: true,
    recovered: allRecovered,
  },
  "a member that runs and does not answer": {
    unit,
    provoke: (etcd) => void Object.assign(listenerOf(etcd), { handle: () => json(503, {}) }),
    cause: /runs but does not answer, though the other members have a quorum/,
  },
  "most members stopped": {
    unit,
    provoke: ({ model }) => OTHERS.map((other) => model.host(other).systemd.stop(SERVICE)),
    status: /^waiting: No quorum/,
    cause: /^There is no quorum.*etcd\/1.*etcd\/2/,
    code: "no-quorum",
  },
  "most machines off": {
    unit,
    provoke: (etcd) => machinesOf(etcd, OTHERS).map((machine) => etcd.model.powerOff(machine)),
    status: /^waiting: No quorum/,
    cause: /^There is no quorum.*start its machine.*recover-quorum/,
    code: "no-quorum",
    byHand: (etcd) => machinesOf(etcd, OTHERS).map((machine) => etcd.model.powerOn(machine)),
  },
  "a database at its quota": {
    unit,
    async provoke({ cluster, model }) {
      cluster.alarms = ["NOSPACE"];
      model.updateStatus();
      await model.settle();
    },
    status: /^blocked: etcd is out of space/,
    cause: /alarm NOSPACE stops all writes/,
    code: "out-of-space",
    recovered: allRecovered,
  },
  "another alarm": {
    unit,
    provoke: ({ cluster }) => cluster.alarms.push("CORRUPT"),
    status: /^blocked: etcd has raised the alarm CORRUPT/,
    cause: /raised the alarm CORRUPT/,
    byHand: ({ model }) => model.run(unit, "alarm-disarm"),
  },
  "an option that etcd refuses": {
    provoke: configure({ snapshot_count: `${FATAL_SNAPSHOT_COUNT}` }),
    cause: /back on the old: .*bad snapshot-count/,
    code: "rolled-back",
    recovered: allRecovered,
  },
  "options that do not fit together": {
    provoke: configure({ heartbeat_interval: 300 }),
    cause: /election_timeout must be at least five times heartbeat_interval/,
    recovered: allRecovered,
  },
  "a port that is given twice": {
    provoke: configure({ port: 2380 }),
    cause: /Port 2380 is given twice/,
    recovered: allRecovered,
  },
  "a timer that snapd refuses": {
    provoke: configure({ snapd_refresh: "now and then" }),
    cause: /Cannot apply snapd_refresh/,
    recovered: allRecovered,
  },
  "a channel that does not exist": {
    provoke: configure({ channel: "9.9/stable" }),
    cause: /has no channel 9.9\/stable/,
    recovered: allRecovered,
  },
  "a snap that crashes": {
    provoke: configure({ channel: "3.6/edge" }),
    cause: /failed on etcd 3.6.66 from channel 3.6\/edge, which was reverted/,
    code: "rolled-back",
    recovered: allRecovered,
  },
  "a scheduled snapshot that failed": {
    unit,
    async provoke({ model }) {
      const host = model.host(unit);
      await host.run("systemctl", ["start", "etcd-backup.service"]);
      host.disk.write(`${STATE}/backups/outcome.v1`, "failed /mnt has less than 1024 MiB free\n");
    },
    cause: /snapshot failed: \/mnt has less/,
    code: "backup-failed",
  },
  "a snapshot timer that was stopped": {
    unit,
    provoke({ model }) {
      model.host(unit).systemd.stop("etcd-backup.timer");
      model.clock.advance(7 * 3_600_000);
    },
    cause: /snapshot is overdue/,
    code: "backup-overdue",
  },
  ...Object.fromEntries(
    ["server.key", "peer.crt", "peer-ca.crt"].map((file) => [
      `a damaged ${file}`,
      {
        unit,
        async provoke(etcd) {
          etcd.model.host(unit).disk.write(`${TLS}/${file}`, "spoilt", 0o600);
          expect((await consult(etcd, unit)).faults[0]).toMatchObject({ code: "bad-certificate" });
        },
        mendsItself: true,
        recovered: allRecovered,
      },
    ]),
  ),
  "a CA whose secret is damaged": {
    unit,
    async provoke(etcd) {
      const { uri } = etcd.model.view.secrets().find(({ label }) => label === "etcd-authority");
      await runMend(etcd, `juju exec --unit etcd/leader -- secret-set ${uri} version=9`);
    },
    status: /^blocked: The secret etcd-authority is damaged/,
    cause: /is damaged or from a newer charm/,
    code: "ca-damaged",
    recovered: allRecovered,
  },
  "a unit that is off in a rotation of the CA": {
    async provoke(etcd) {
      etcd.model.setLeader(unit);
      etcd.model.powerOff(machinesOf(etcd, ["etcd/2"])[0]);
      await runMend(etcd, "juju run etcd/leader rotate-ca");
      return unit;
    },
    cause: /Replacing etcd's CA: waiting for .*etcd\/2 to trust the new one/,
    code: "unconfirmed",
    byHand(etcd, fault) {
      etcd.model.powerOn(machinesOf(etcd, ["etcd/2"])[0]);
      expect(fault.mend).toBe("juju run etcd/leader rotate-ca force=true");
    },
    recovered: allRecovered,
  },
});

/** Both members move, and the machine of etcd/1 goes off again before they have met. */
async function strand(etcd, [own, other]) {
  bootAt(etcd, { [unit]: own, "etcd/1": other });
  await etcd.model.step("etcd/1");
  etcd.model.powerOff(machinesOf(etcd, ["etcd/1"])[0]);
  await etcd.model.settle();
}

testFaults(() => new EtcdModel({ "3.6/stable": "3.6.17" }).deploy(2), {
  "new addresses, and a machine that is off": {
    unit,
    provoke: (etcd) => strand(etcd, ["10.0.0.51", "10.0.0.52"]),
    status: /^waiting: Waiting for most members to be up and meet, since etcd\/0, etcd\/1 changed address/,
    cause: /changed address/,
    code: "members-moved",
    byHand: (etcd) => etcd.model.powerOn(machinesOf(etcd, ["etcd/1"])[0]),
  },
  "new addresses, and a firewall that takes no rules": {
    unit,
    provoke(etcd) {
      etcd.daemons.etcd.links.refusesRules = true;
      bootAt(etcd, { [unit]: "10.0.0.61", "etcd/1": "10.0.0.62" });
      return etcd.model.settle();
    },
    status: /^blocked: iptables is needed/,
    cause: /can't initialize iptables table/,
    code: "redirect-failed",
    byHand: ({ daemons }) => (daemons.etcd.links.refusesRules = false),
  },
});
