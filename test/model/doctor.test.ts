import { beforeAll, describe, expect, test } from "vitest";
import { defineCharm } from "../../src/juju/index.ts";
import { CHARMS, KUBECONFIGS } from "../../src/partners/cluster.ts";
import { ETCD_CONFIG, ETCD_DATA } from "../../src/partners/etcd-config.ts";
import { NODES, SECRETS } from "../../src/partners/objects.ts";
import { changesIn } from "../support/doctor.ts";
import { runMend } from "../support/mend.ts";
import { caWithRequirer } from "../support/world/certificates.ts";
import { pythonEtcd } from "../support/world/etcd-python.ts";
import { addEtcdTools } from "../support/world/etcd-tools.ts";
import { addPythonToken, goBackToPython } from "../support/world/python.ts";
import { EtcdModel } from "./etcd-support.ts";
import { act, allActive, expectJoined, HOUR, tokensOf, up, writeBag } from "./support.ts";

const KUBELET = "snap.kubelet.daemon.service";

let cluster;
const diskOf = (unit) => cluster.model.host(unit).disk;
const edit = (unit, path, from, to) => diskOf(unit).write(path, diskOf(unit).read(path).replace(from, to), 0o600);
const relationId = (spec, other) =>
  cluster.model.view.relations(spec).find(({ ends }) => ends.some(({ application }) => application === other)).id;

async function doctor(unit) {
  const { "return-code": _, cluster: _facts, ...results } = await act(cluster, unit, "doctor");
  expect(changesIn(cluster.model.trace.at(-1))).toEqual([]);
  expect(JSON.stringify(results)).not.toMatch(/::\w{32}|PRIVATE KEY|could not finish/);
  return results;
}

/** Expects one line, runs the command in it, and expects the fault to be gone. Resolves to that command. */
async function cure(unit, cause) {
  const { report, faults } = await doctor(unit);
  expect(report.split("\n")).toEqual([expect.stringMatching(cause)]);
  await runMend(cluster, faults[1].mend);
  if (!faults[1].mend.includes("remove-unit")) expect((await doctor(unit)).report).toBe("No fault found");
  return faults[1].mend;
}

/** Each test leaves the cluster well, so they share one. */
describe("on a cluster of these charms", () => {
  beforeAll(async () => {
    cluster = await up({ etcd: 3, cp: 2, lb: 1, w: 2 });
    cluster.model.setLeader("cp/0");
    // Only then does nginx serve a certificate.
    cluster.model.configure("lb", { "tls-passthrough": false });
    await allActive(cluster);
  });

  test("it finds nothing while all is well", async () => {
    for (const unit of ["ca/0", "etcd/1", "cp/0", "cp/1", "lb/0", "w/0"])
      expect(await doctor(unit)).toEqual({
        healthy: "true",
        count: "0",
        report: "No fault found",
        ...(unit === "etcd/1" && { warning: expect.objectContaining({ code: "no-remote-backup" }) }),
      });
  });

  test("a crashing daemon is quoted, in fields as well", async () => {
    edit("w/0", "/var/snap/kubelet/current/args", /^/, '--no-such-flag="1" ');
    cluster.model.host("w/0").systemd.restart(KUBELET);
    const cause = `${KUBELET} keeps stopping, and last said "Error: unknown flag: --no-such-flag"`;
    expect(await doctor("w/0")).toEqual({
      healthy: "false",
      count: "1",
      report: `${cause}. Mend: juju run w/0 reconcile`,
      faults: {
        1: {
          check: "kubelet",
          code: "daemon-down",
          subject: "kubelet",
          severity: "error",
          cause,
          mend: "juju run w/0 reconcile",
        },
      },
      skipped: "node",
    });
    await cure("w/0", /keeps stopping/);
  });

  test("a token in a daemon's last words is masked, even one that this unit does not know", async () => {
    const { systemd } = cluster.model.host("w/0");
    systemd.crash(KUBELET, `E0101 cannot use ${cluster.kubeconfig("w/1").token}`);
    systemd.stop(KUBELET);
    await cure("w/0", /last said "E0101 cannot use w\/1::\[redacted\]"/);
  });

  test.each([
    ["cp/1", "snap.kube-apiserver.daemon", "cp/1", /^snap.kube-apiserver.daemon.service is stopped/],
    ["cp/1", "snap.kube-apiserver.daemon", "lb/0", /^The backend at https:\S+:6443 \(cp\/1\) does not answer/],
    ["cp/1", "snap.kube-apiserver.daemon", "cp/0", /^The API server at \S+ \(cp\/1\) does not answer/],
    ["cp/0", "cdk.master.auth-webhook", "cp/0", /^cdk.master.auth-webhook.service is stopped/],
    ["lb/0", "nginx", "lb/0", /^nginx.service is stopped/],
    ["etcd/2", "snap.etcd.etcd", "cp/0", /^etcd at \S+ \(etcd\/2\) does not answer/],
    ["etcd/2", "snap.etcd.etcd", "etcd/0", /^The member at \S+ \(etcd\/2\) does not answer/],
  ])("with %s's %s stopped, %s gives one line", async (owner, service, unit, cause) => {
    cluster.model.host(owner).systemd.stop(service);
    await cure(unit, cause);
  });

  test("lost quorum is one fault, on a member and on a control plane", async () => {
    for (const unit of ["etcd/1", "etcd/2"]) cluster.model.host(unit).systemd.stop("snap.etcd.etcd");
    expect((await doctor("cp/0")).report).toMatch(
      /^etcd at .*etcd\/1.*etcd\/2.* Mend: juju run etcd\/1 etcd\/2 reconcile$/,
    );
    await cure("etcd/0", /^There is no quorum/);
  });

  test("a worker whose balancer is down says where to look next", async () => {
    cluster.model.host("lb/0").systemd.stop("nginx");
    expect((await doctor("w/0")).report).toMatch(
      /^The API at \S+ does not answer .* Look: juju run cp\/leader doctor$/,
    );
    expect((await doctor("cp/0")).report).toMatch(/^The load balancer at .* Look: juju run lb\/leader doctor$/);
    await cure("lb/0", /is stopped/);
  });

  test("a full database is compacted, defragmented and disarmed", async () => {
    for (const host of cluster.hostsOf("etcd")) addEtcdTools(host, cluster.daemons);
    cluster.daemons.etcd.clusters.at(-1).alarms = ["NOSPACE"];
    await act(cluster, "etcd/0", "reconcile");
    await cure("etcd/0", /alarm NOSPACE/);
  });

  test.each([
    ["server.key", "kubeconfig", /server.crt does not match its key/],
    ["ca.crt", "client.crt", /ca.crt is not the CA that ca gives the other units/],
    ["client.crt", "kubeconfig", /client.crt is missing or damaged/],
  ])("%s that was overwritten with %s", async (file, source, cause) => {
    diskOf("w/0").write(`/root/cdk/${file}`, diskOf("w/0").read(`/root/cdk/${source}`), 0o600);
    await cure("w/0", cause);
  });

  test("another unit's certificate, on disk or only in the daemon", async () => {
    const paths = ["/srv/kubernetes/server.crt", "/srv/kubernetes/server.key"];
    const swap = () => {
      for (const path of paths)
        diskOf("lb/0").write(path, diskOf("w/0").read(path.replace("/srv/kubernetes", "/root/cdk")), 0o600);
    };
    swap();
    await cure("lb/0", /server.crt does not name 10.0.0.\d+/);
    swap();
    cluster.model.host("lb/0").systemd.restart("nginx");
    await act(cluster, "lb/0", "reconcile");
    await cure("lb/0", /^nginx.service serves another certificate than the one on disk/);
  });

  test("a daemon that still serves the certificate from before a renewal gets a warning", async () => {
    const paths = ["/srv/kubernetes/server.crt", "/srv/kubernetes/server.key"];
    const read = () => paths.map((path) => diskOf("lb/0").read(path));
    const install = (texts) => {
      for (const [index, path] of paths.entries()) diskOf("lb/0").write(path, texts[index], 0o600);
    };
    const old = read();
    await runMend(cluster, "juju run ca/leader renew-certificates");
    const renewed = read();
    install(old);
    cluster.model.host("lb/0").systemd.restart("nginx");
    install(renewed);

    const { faults, skipped } = await doctor("lb/0");
    expect([faults[1].severity, skipped]).toEqual(["warning", undefined]);
    await cure("lb/0", /^nginx.service serves another certificate than the one on disk/);
  });

  test("a token that is another's, or has been deleted", async () => {
    edit("w/0", KUBECONFIGS.proxy, cluster.kubeconfig("w/0", "proxy").token, cluster.kubeconfig("w/1", "proxy").token);
    await cure("w/0", /kubeproxyconfig signs in as juju:proxy:w\/1, not as juju:proxy:w\/0/);
    diskOf("w/0").write(KUBECONFIGS.client, diskOf("w/0").read(KUBECONFIGS.proxy), 0o600);
    await cure("w/0", /signs in as juju:proxy:w\/0, not as juju:client:w\/0/);
    const revoke = (owner, user) =>
      cluster.daemons.objects.delete(
        `${SECRETS}/${tokensOf(cluster, owner).find((each) => user.test(each.user)).name}`,
      );
    revoke("w/0", /^system:node:/);
    expect(await cure("w/0", /^The token that cp gives for system:node:\S+ is refused/)).toMatch(/cp\/leader/);
    revoke("cp/1", /^juju:proxy:/);
    await cure("cp/1", /kubeproxyconfig is refused/);
  });

  test.each(["w/1", "cp/0"])("a Node that is not registered, seen from %s", async (unit) => {
    cluster.daemons.objects.delete(`${NODES}/${cluster.nodeNameOf("w/1")}`);
    await cure(unit, new RegExp(`Node.* ${unit === "w/1" ? "" : "w/1 \\("}${cluster.nodeNameOf("w/1")}`));
    expectJoined(cluster, "w/1");
  });

  test("a former leader that still publishes tokens says so", async () => {
    await writeBag(cluster, "cp/1", relationId("cp:tokens", "w"), 'tokens={"system:cos:old":"x"}');
    await cure("cp/1", /^cp\/1 no longer leads, but still publishes tokens on tokens/);
  });

  test("two units with one node name, from either side", async () => {
    const twin = cluster.addUnit("w", { hostname: cluster.nodeNameOf("w/0") });
    await cluster.settle();
    const cause = new RegExp(`^${twin} and w/0 have one node name`);
    expect((await doctor("cp/0")).report).toMatch(cause);
    await cure(twin, cause);
    expect((await doctor("cp/0")).healthy).toBe("true");
  });

  test("two units with one request id", async () => {
    const { request_id } = cluster.bags("cp:kube-control").w.unitData["w/0"];
    await writeBag(cluster, "w/1", relationId("cp:kube-control", "w"), `request_id=${request_id}`);
    await cluster.settle();
    expect((await doctor("cp/0")).report).toMatch(/^w\/1 and w\/0 have one request id/);
    await cure("w/1", /^w\/1 and w\/0 have one request id/);
  });

  test.each(["[$1]", "['$1']"])("a server spelt %s in every kubeconfig is one fault", async (spelling) => {
    for (const path of Object.values(KUBECONFIGS)) edit("w/0", path, /(?<=https:\/\/)([\d.]+)/, spelling);
    await cure(
      "w/0",
      /kubeproxyconfig.*: the server https:\/\/\['?10.* is malformed, since a load balancer sent a list/,
    );
  });

  test("the data of a member that was removed", async () => {
    const etcd = cluster.daemons.etcd.clusters.at(-1);
    const { member } = JSON.parse(diskOf("etcd/2").read(ETCD_DATA));
    cluster.model.host("etcd/2").systemd.stop("snap.etcd.etcd");
    etcd.members.delete(member);
    expect((await doctor("etcd/0")).report).toMatch(/etcd\/2/);
    await cure("etcd/2", /holds the data of etcd2, a member that was removed/);

    cluster.model.host("etcd/2").systemd.stop("snap.etcd.etcd");
    edit("etcd/2", ETCD_CONFIG, /^name: .*/m, "name: etcd9");
    await cure("etcd/2", /holds the data of etcd9, a member that was removed/);
  });

  test("missing relations are named with the application that they were with", async () => {
    cluster.model.removeRelation("w:certificates", "ca:client");
    await cluster.settle();
    expect(await cure("w/0", /^Missing certificates relation/)).toBe("juju integrate w:certificates ca");
    cluster.model.removeRelation("w:kube-control", "cp:kube-control");
    await cluster.settle();
    await cure("w/0", /^Missing kube-control relation/);
  });

  test("a status that no check explains is passed on", async () => {
    for (const labels of ["disk=ssd zone=a", "not a label"]) {
      cluster.model.configure("w", { labels });
      await cluster.settle();
    }
    expect(await cure("w/0", /^w\/0 is blocked: Invalid option labels/)).toBe("juju config w labels='disk=ssd zone=a'");

    cluster.model.configure("cp", { "api-extra-args": "no-such-flag=1" });
    await cluster.settle();
    const [failed, held] = cluster.statusOf("cp/0").startsWith("blocked") ? ["cp/0", "cp/1"] : ["cp/1", "cp/0"];
    expect((await doctor(held)).faults).toMatchObject({ 1: { check: "status", look: `juju run ${failed} doctor` } });
    await cure(failed, /is blocked: .* is back on the old: Error: unknown flag: --no-such-flag/);
  });

  test("a leader with 1,000 workers reads 50 databags, and none of a worker that it has served", async () => {
    const { model } = cluster;
    await doctor("cp/0");
    const before = model.trace.at(-1).toolCalls.length;
    const units = model.scripted.add("w", 1000, { silently: true });
    const request = (unit) => ({ kubelet_user: `system:node:${unit.replace("/", "-")}`, auth_group: "system:nodes" });
    const script = Object.fromEntries(units.map((unit) => [unit, { "kube-control": request(unit) }]));
    model.scripted.write(script, { silently: true });
    expect((await doctor("cp/0")).report).toMatch(/^w\/\d+.* and 45 more asked for tokens.*$/);
    expect(model.trace.at(-1).toolCalls.length).toBe(before + 50);
    const reads = model.trace.at(-1).toolCalls.filter(([tool]) => tool === "relation-get");
    expect(reads.flat()).not.toContain("w/0");
  });
});

describe("beside Python charms", () => {
  const bagOf = (endpoint, unit, key) => JSON.parse(cluster.bags(`cp:${endpoint}`).cp.unitData[unit][key]);
  let user;

  beforeAll(async () => {
    cluster = await up({ cp: 2 });
    cluster.model.setLeader("cp/0");
    await goBackToPython(cluster);
    cluster.model.refresh("w", CHARMS.w);
    await allActive(cluster);
    user = `system:node:${cluster.nodeNameOf("w/0")}`;
  });

  test("a former leader's copy lacks a new worker's token", async () => {
    expect((await doctor("w/0")).report).toBe("No fault found");
    const id = relationId("cp:tokens", "w");
    await writeBag(cluster, "cp/1", id, 'tokens={"system:cos:older":"x"}');
    await cluster.settle();
    const mend = await cure("w/0", /^cp\/1, a former leader, .* lacks the token for system:cos:.* wait for ever/);
    expect(mend).toBe(`juju exec --unit cp/1 -- relation-set -r ${id} tokens=`);
  });

  test("a worker runs on the token of a former leader", async () => {
    const entry = bagOf("kube-control", "cp/0", "creds")[user];
    const old = `kubelet-0::${"o".repeat(32)}`;
    const creds = JSON.stringify({ [user]: { ...entry, kubelet_token: old } });
    await writeBag(cluster, "cp/1", relationId("cp:kube-control", "w"), `creds=${creds}`);
    await cluster.settle();
    edit("w/0", KUBECONFIGS.kubelet, entry.kubelet_token, old);
    await cure("w/0", /^cp\/1, a former leader, still publishes its old creds .* this unit still runs on it/);
  });

  test("a worker is given the token of another application's unit", async () => {
    const creds = bagOf("kube-control", "cp/0", "creds");
    const others = { owner: "kubelet-0", user: "system:node:other", groups: ["system:nodes"] };
    creds[user].kubelet_token = addPythonToken(cluster, others);
    cluster.daemons.objects.delete(`${NODES}/${cluster.nodeNameOf("w/0")}`);
    await writeBag(cluster, "cp/0", relationId("cp:kube-control", "w"), `creds=${JSON.stringify(creds)}`);
    await cluster.settle();
    await cure("w/0", /signs in as system:node:other, not as .* Node cannot register: .* by unit number/);
    expect(cluster.nodeNames).toContain(cluster.nodeNameOf("w/0"));
  });

  test("a CA that sent no client certificate to a new unit", async () => {
    const etcd = new EtcdModel();
    cluster = await etcd.deploy(1, pythonEtcd(etcd.daemons.etcd));
    const { definition } = CHARMS.ca;
    async function forget({ model }) {
      for (const { ownUnit } of await model.relations("client"))
        ownUnit.update({ "client.cert": undefined, "client.key": undefined });
    }
    cluster.model.refresh("etcd", CHARMS.etcd);
    cluster.model.refresh("easyrsa", defineCharm({ ...definition, steps: [...definition.steps, forget] }));
    await cluster.model.settle();
    expect((await doctor("easyrsa/0")).report).toMatch(/with etcd, the shared client certificate is not published/);
    await cure("etcd/0", /^The certificates relation is there, but easyrsa\/0 has sent no client certificate/);
  });
});

describe("as time passes with no hook", () => {
  test("certificates near their end and pass it, and so does the CA", async () => {
    cluster = await caWithRequirer();
    const after = (days) => cluster.model.clock.advance(days * 24 * HOUR);
    cluster.model.configure("easyrsa", { "certificate-lifetime": "20d" });
    await runMend(cluster, "juju run easyrsa/0 renew-certificates");
    after(19);
    await cure("app/0", /server.crt expires at .*, and has not been renewed/);
    after(21);
    await cure("app/0", /^The certificate that easyrsa gives app\/0 expired at/);
    after(3651);
    await cure("easyrsa/0", /^The CA expired at/);
  });
});
