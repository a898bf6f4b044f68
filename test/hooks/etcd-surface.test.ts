import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { ALARMS_SCRIPT } from "../../src/charms/etcd/monitoring.ts";
import { ETCD_CONFIG, ETCD_DATA } from "../../src/partners/etcd-config.ts";
import { extrasOf } from "../../src/partners/host-extras.ts";
import { readYaml } from "../../src/partners/reading.ts";
import { verifyPair } from "../../src/pki/certificate.ts";
import { fakeSnapFile, on } from "../../src/testing/index.ts";
import { archiveOf, contentsOf } from "../support/world/archives.ts";
import { addEtcdTools, databaseOf } from "../support/world/etcd-tools.ts";
import { Stage } from "./stage.ts";

const SERVICE = "snap.etcd.etcd.service";
const ACTIVE = "active: Healthy with 1 known peer";
const GCM = "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256";

const stage = new Stage();
let unit;
let disk;
beforeAll(async () => {
  unit = await stage.etcd();
  ({ disk } = addEtcdTools(unit.host, stage.daemons));
});

const configure = (config) => unit.fire(on.configChanged(), { config });
const act = async (name, params = {}) => (await unit.fire(on.action(name, params))).results;

describe("an option", () => {
  test.each([
    [
      { port: 4379 },
      { "listen-client-urls": "https://0.0.0.0:4379", "advertise-client-urls": "https://10.0.0.1:4379" },
    ],
    [
      { management_port: 4380 },
      {
        "listen-peer-urls": "https://0.0.0.0:4380",
        "initial-advertise-peer-urls": "https://10.0.0.1:4380",
        "initial-cluster": "etcd0=https://10.0.0.1:4380",
      },
    ],
    [
      { bind_to_all_interfaces: false },
      {
        "listen-client-urls": "https://10.0.0.1:2379,https://127.0.0.1:2379",
        "listen-peer-urls": "https://10.0.0.1:2380,https://127.0.0.1:2380",
      },
    ],
    [{ bind_with_insecure_http: true }, { "listen-client-urls": "https://0.0.0.0:2379,http://127.0.0.1:4001" }],
    [{ heartbeat_interval: 200 }, { "heartbeat-interval": 200 }],
    [{ election_timeout: 5000 }, { "election-timeout": 5000 }],
    [{ snapshot_count: "5000" }, { "snapshot-count": 5000 }],
    [{ tls_cipher_suites: GCM }, { "cipher-suites": GCM.split(",") }],
  ])("%j changes %j and no more, for one restart", async (config, settings) => {
    await configure({});
    const before = readYaml(unit.host, ETCD_CONFIG);
    expect((await configure(config)).restarts).toEqual([SERVICE]);
    expect([unit.status, readYaml(unit.host, ETCD_CONFIG)]).toEqual([ACTIVE, { ...before, ...settings }]);

    const port = config.port ?? 2379;
    expect(unit.state.ports).toEqual([`${port}/tcp`]);
    expect(unit.relation("db").localUnitData.connection_string).toBe(`https://10.0.0.1:${port}`);
  });

  test.each([
    [{ port: 70000 }, "70000 is not a port"],
    [{ port: 2380 }, "Port 2380 is given twice"],
    [{ port: 4001, bind_with_insecure_http: true }, "Port 4001 is given twice"],
    [{ management_port: 22 }, "Another program listens on port 22"],
    [{ heartbeat_interval: 300 }, "at least five times heartbeat_interval: 1500"],
    [{ election_timeout: 60000 }, "60000 is not from 1 to 50000"],
    [{ snapshot_count: "many" }, '"many" is neither auto nor a count'],
    [{ tls_cipher_suites: "TLS_RSA_WITH_RC4_128_SHA" }, "is not a supported TLS 1.2 suite"],
    [{ tls_cipher_suites: "TLS_RSA_WITH_AES_128_CBC_SHA" }, "HTTP/2 needs"],
    [{ tls_cipher_suites: "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256" }, "fits no ECDSA key"],
    [{ snapd_refresh: "now and then" }, "Cannot apply snapd_refresh"],
    [{ nagios_context: "a;b" }, "Nagios does not allow"],
  ])("%j is refused, and the member serves on as it was", async (config, reason) => {
    disk.write("/proc/net/tcp", "   0: 00000000:0016 00000000:0000 0A 0\n   1: 00000000:094B 00000000:0000 0A 0\n");
    await configure({});
    const before = disk.read(ETCD_CONFIG);
    expect((await configure(config)).restarts).toEqual([]);
    expect(unit.status).toMatch(new RegExp(`^blocked: .*${reason}`));
    expect([disk.read(ETCD_CONFIG), unit.state.ports]).toEqual([before, ["2379/tcp"]]);
  });

  test.each([
    ["fri,23:00", /^fri,23:00$/],
    ["", /^$/],
    ["max", /^wed5,14:49$/],
  ])("snapd_refresh=%j sets snapd's timer, and restarts nothing", async (snapd_refresh, timer) => {
    expect((await configure({ snapd_refresh })).restarts).toEqual([]);
    expect(extrasOf(unit.host).refreshTimer).toMatch(timer);
  });

  test("leaves alone a timer that the operator has since given snapd, also after a release that kept one record", async () => {
    extrasOf(unit.host).refreshTimer = "sun,03:00";
    disk.remove("/var/lib/charm-state/machine/refresh-timer.json");
    await unit.fire(on.upgradeCharm());
    expect(extrasOf(unit.host).refreshTimer).toBe("sun,03:00");
  });
});

describe("the action", () => {
  test.each([
    ["alarm-list", {}, "alarm list\n"],
    ["defrag", {}, "--command-timeout=20m defrag\n"],
    ["compact", {}, "--command-timeout=20m compaction --physical=false 7\n"],
    ["compact", { revision: 1042 }, "--command-timeout=20m compaction --physical=false 1042\n"],
    ["compact", { revision: "" }, "--command-timeout=20m compaction --physical=false 7\n"],
    ["compact", { revision: "3", physical: true }, "--command-timeout=20m compaction --physical=true 3\n"],
    ["health", {}, "member 2 is healthy: got healthy result from https://10.0.0.1:2379\ncluster is healthy"],
  ])("%s %j has its output", async (name, params, output) => {
    expect(await act(name, params)).toEqual({ output });
  });

  test.each([
    ["compact", { revision: 0 }, "is not a revision"],
    ["compact", { revision: 2 ** 53 }, "--string-args"],
    ["compact", { revision: "--help" }, "is not a revision"],
    ["snapshot", { "keys-version": "v4" }, "is not v2 or v3"],
    ["snapshot", { target: "here" }, "is not an absolute path"],
    ["snap-upgrade", {}, "is retired"],
  ])("%s %j fails", (name, params, reason) => expect(act(name, params)).rejects.toThrow(reason));

  test("compact can be repeated while the revision stands still, but not for a revision that is named", async () => {
    let isCompacted = true;
    const refusal = { code: 1, stderr: "Error: etcdserver: mvcc: required revision has been compacted\n" };
    unit.host.onCommand("etcd.etcdctl", (args, { next }) =>
      isCompacted && args.includes("compaction") ? refusal : next(),
    );
    expect(await act("compact")).toEqual({ output: "already compacted at revision 7\n" });
    await expect(act("compact", { revision: 3 })).rejects.toThrow("has been compacted");
    isCompacted = false;
  });

  test("alarm-disarm ends the status that an alarm gave", async () => {
    stage.daemons.etcd.clusters[0].alarms = ["NOSPACE"];
    await unit.fire(on.updateStatus());
    expect(unit.status).toMatch(/^blocked: etcd is out of space: run compact/);
    await act("alarm-disarm");
    expect(unit.status).toBe(ACTIVE);
  });

  test("snapshot leaves a private archive that the ubuntu user can fetch, and nothing else", async () => {
    stage.daemons.etcd.clusters[0].keys.k = "1";
    const { snapshot, copy } = await act("snapshot");
    expect(snapshot).toEqual({
      path: expect.stringMatching(
        /^\/home\/ubuntu\/etcd-snapshots\/etcd-snapshot-2026-01-01-\d\d\.\d\d\.\d\d\.tar\.gz$/,
      ),
      size: "4.0K",
      sha256: expect.stringMatching(/^[\da-f]{64}$/),
      version: expect.stringContaining("3.6.17"),
    });
    expect(copy.cmd).toBe(`juju scp etcd/0:${snapshot.path} .`);
    expect(disk.stat(snapshot.path)).toMatchObject({ mode: 0o600, uid: 1000 });
    expect(contentsOf(disk.read(snapshot.path))).toEqual({ db: databaseOf({ k: "1" }) });
    expect(disk.stat("/var/snap/etcd/common/workspace")).toBeUndefined();
  });

  test.each([
    ["an empty file", () => "", "The snapshot is missing or empty"],
    ["what is no archive", () => "junk", "does not look like a tar archive"],
    ["an archive of something else", () => archiveOf({ notes: "" }), "holds no database"],
    ["an empty database", () => archiveOf({ db: "" }), "is an empty file"],
    ["a damaged database", () => archiveOf({ db: "junk" }), "is damaged: Error: invalid database"],
    ["a v2 snapshot", () => archiveOf({ "member/snap/db": databaseOf({}) }), "no v3 keys"],
  ])("restore refuses %s before it touches any data", async (_, archive, reason) => {
    const state = { ...unit.state, resources: { snapshot: await archive() } };
    const before = [disk.snapshot("/var/snap/etcd"), disk.read(ETCD_DATA)];
    const failure = await unit.harness.run(on.action("restore"), state).catch((error) => error);
    expect([failure.message, failure.result.restarts]).toEqual([expect.stringContaining(reason), []]);
    expect([disk.snapshot("/var/snap/etcd"), disk.read(ETCD_DATA)]).toEqual(before);
  });

  test("package-client-credentials packs the client's pair, privately", async () => {
    const { path } = await act("package-client-credentials");
    expect([path, disk.stat(path).mode]).toEqual(["/home/ubuntu/etcd_credentials.tar.gz", 0o600]);
    expect(contentsOf(disk.read(path))).toEqual({
      "etcd_credentials/README.txt": expect.stringContaining("https://10.0.0.1:2379"),
      ...Object.fromEntries(
        ["ca.crt", "client.crt", "client.key"].map((name) => [
          `etcd_credentials/${name}`,
          disk.read(`/var/snap/etcd/common/${name}`),
        ]),
      ),
    });
  });

  test("debug shows the members, and no key", async () => {
    const text = Object.values(contentsOf(disk.read((await act("debug")).path))).join();
    expect(text).toContain('"name": "etcd0"');
    expect(text).not.toContain("PRIVATE KEY");
  });
});

describe("the relation", () => {
  const requestsOn = (endpoint) =>
    Object.entries(unit.relation(endpoint).localUnitData)
      .filter(([key]) => key.startsWith("request_"))
      .map(([key, text]) => [key, JSON.parse(text)]);

  test("proxy gets the peer URLs and a pair of its own", async () => {
    unit.relate({ endpoint: "proxy" });
    await unit.fire();
    await unit.fire();
    const { client_ca, client_key } = unit.relation("db").localUnitData;
    const offer = unit.relation("proxy").localUnitData;
    expect(offer).toMatchObject({ cluster: "etcd0=https://10.0.0.1:2380", client_ca });
    expect(verifyPair({ cert: offer.client_cert, key: offer.client_key }, client_ca)).toBeDefined();
    expect(offer.client_key).not.toBe(client_key);
  });

  test("prometheus and grafana each get one request, from the leader alone, and no pair", async () => {
    unit.relate({ endpoint: "prometheus", remoteApp: "prom", localUnitData: { request_python: "{}" } });
    unit.relate({ endpoint: "grafana" });
    await configure({ metrics_port: 2380 });
    expect(unit.status).toMatch("Port 2380 is given twice: change metrics_port");
    await configure({});
    const [[key, job], ...others] = requestsOn("prometheus");
    expect([key, others]).toEqual([`request_${job.request_id}`, []]);
    expect(job).toEqual({
      request_id: job.request_id,
      job_name: "etcd",
      job_data: { scheme: "http", static_configs: [{ targets: ["10.0.0.1:2381"] }] },
    });
    expect(readYaml(unit.host, ETCD_CONFIG)["listen-metrics-urls"]).toBe("http://0.0.0.0:2381");
    const [[, { name, dashboard }]] = requestsOn("grafana");
    expect([name, dashboard.templating.list[0].current.value]).toEqual(["etcd", "prom - Juju generated source"]);

    await unit.fire(on.updateStatus(), { leader: false });
    expect([requestsOn("prometheus"), requestsOn("grafana")]).toEqual([[], []]);
    await unit.fire(on.leaderElected(), { leader: true });
    expect(requestsOn("prometheus")[0][0]).toBe(key);
  });

  test("nrpe-external-master gets two checks, which follow the nagios options and go with it", async () => {
    const [endpoint, NRPE, EXPORTS] = ["nrpe-external-master", "nagios-nrpe-server.service", "/var/lib/nagios/export"];
    unit.host.systemd.install(NRPE, `/lib/systemd/system/${NRPE}`);
    disk.makeDirectory(EXPORTS);
    unit.relate({ endpoint, remoteUnits: { "nrpe/0": { nagios_hostname: "../escape" } } });
    expect((await configure({ nagios_context: "site" })).restarts).toEqual([NRPE]);
    expect(parse(unit.relation(endpoint).localUnitData.monitors).monitors.remote.nrpe).toEqual({
      "snap.etcd.etcd": { command: "check_snap.etcd.etcd" },
      "etcd-alarms": { command: "check_etcd-alarms" },
    });
    expect(disk.read(`${EXPORTS}/service__site-etcd-0_check_etcd-alarms.cfg`)).toContain("servicegroups site\n");
    // etcdctl 3.6 warns of ETCDCTL_API, and any output passes for an alarm.
    expect(disk.read("/etc/cron.d/check_etcd-alarms")).toMatch(/ root \/snap\/bin\/etcd.etcdctl .* alarm list/);
    expect((await unit.fire()).writes).toEqual([]);

    unit.relate({ endpoint, remoteUnits: { "nrpe/0": { nagios_hostname: "db1" } } });
    expect((await configure({ nagios_servicegroups: "a,b" })).restarts).toEqual([NRPE]);
    expect(disk.list(EXPORTS)).toEqual(["service__db1_check_etcd-alarms.cfg", "service__db1_check_snap.etcd.etcd.cfg"]);
    expect(disk.read(`${EXPORTS}/service__db1_check_etcd-alarms.cfg`)).toContain("servicegroups a,b\n");

    unit.unrelate(endpoint);
    await configure({});
    expect([EXPORTS, "/etc/nagios/nrpe.d", "/etc/cron.d"].flatMap((directory) => disk.list(directory))).toEqual([]);
  });

  test.each([
    ["", 0, [0, "OK: no alarms\n"]],
    ["alarm:NOSPACE\n", 0, [2, "CRITICAL: alarm:NOSPACE \n"]],
    ["", 600, [3, expect.stringMatching(/^UNKNOWN/)]],
  ])("has a Nagios plugin that a real shell runs (%#)", (alarms, ageSeconds, verdict) => {
    const folder = mkdtempSync(`${tmpdir()}/alarms-`);
    onTestFinished(() => rmSync(folder, { recursive: true }));
    writeFileSync(`${folder}/list`, alarms);
    utimesSync(`${folder}/list`, 0, Date.now() / 1000 - ageSeconds);
    const { status, stdout } = spawnSync("sh", ["-c", ALARMS_SCRIPT, "-", `${folder}/list`], { encoding: "utf8" });
    expect([status, stdout]).toEqual(verdict);
  });
});

test("snap resources take the store's place, once each, and a wrong one leaves the snap running", async () => {
  const etcd = fakeSnapFile({ name: "etcd", version: "3.6.18", services: ["etcd"] });
  const resources = { core: fakeSnapFile({ name: "core18", version: "1" }), etcd };
  await unit.fire(on.upgradeCharm(), { resources });
  expect([unit.status, unit.state.workloadVersion]).toEqual([ACTIVE, "3.6.18"]);
  expect(disk.stat("/snap/core18/current")).toBeDefined();
  expect((await unit.fire(on.upgradeCharm())).restarts).toEqual([]);

  const wrong = await unit.fire(on.upgradeCharm(), { resources: { ...resources, etcd: resources.core } });
  expect([unit.status, wrong.restarts]).toEqual(["blocked: Resource etcd holds the core18 snap: attach etcd", []]);
});
