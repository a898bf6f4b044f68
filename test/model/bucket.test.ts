import { armor, Encrypter } from "age-encryption";
import { beforeAll, describe, expect, test } from "vitest";
import { LAB_S3 } from "../../lab/src/s3-settings.ts";
import { withArchive } from "../../src/charms/etcd/backups/sources.ts";
import { etcd as charm } from "../../src/charms/etcd/charm.ts";
import { takeSafetySnapshot } from "../../src/charms/etcd/snapshots/safety.ts";
import { defineAction, defineCharm, param } from "../../src/juju/index.ts";
import { JOB } from "../../src/partners/etcd-backups.ts";
import { extrasOf } from "../../src/partners/host-extras.ts";
import { decrypterWith, recipientOf } from "../../src/pki/age.ts";
import { consult } from "../support/mend.ts";
import { archiveOf, contentsOf, toBytes, toText } from "../support/world/archives.ts";
import { s3Error } from "../support/world/bucket.ts";
import { databaseOf } from "../support/world/etcd-tools.ts";
import { BucketModel, freshKey } from "./bucket-support.ts";
import { EtcdModel, SERVICE } from "./etcd-support.ts";

const [MINUTE_MS, INTERVAL_MS] = [60_000, 6 * 3_600_000];
const DIRECTORY = "/var/backups/etcd";
const UNITS = ["etcd/0", "etcd/1", "etcd/2"];
const unit = "etcd/0";

const keysIn = (archive) => JSON.parse(contentsOf(archive).db).keys;
const text = param.string({ description: "Text.", default: "" });

/** With the two halves of a restore that come before anything is touched. */
const probed = defineCharm({
  ...charm.definition,
  actions: {
    ...charm.definition.actions,
    open: defineAction({
      description: "Shows the keys in an archive.",
      params: { from: text, key: text },
      run: (context, { params }) =>
        withArchive(context, params, async (path, name) => ({
          name,
          keys: Object.keys(keysIn(context.host.files.read(path))).join(),
        })),
    }),
    safety: defineAction({ description: "Takes one.", run: (context) => takeSafetySnapshot(context, "restore") }),
  },
});

async function act({ model }, action, params = {}, on = unit) {
  const { status, message, results } = await model.run(on, action, params);
  expect([status, message]).toEqual(["completed", ""]);
  return results;
}

async function refusal({ model }, action, params) {
  const { status, message } = await model.run(unit, action, params);
  expect(status).toBe("failed");
  expect(model.host(unit).disk.list("/var/lib/charm-state/scratch")).toEqual([]);
  return message;
}

async function statusAfterHook(etcd) {
  etcd.model.fire(unit, "update-status");
  await etcd.model.settle();
  return etcd.statuses[0];
}

describe("uploads", () => {
  let etcd;
  let bucket;
  let model;
  const FOREIGN = [
    "elsewhere",
    "k8s/etcd-notes.txt",
    "k8s/etcd-other-0123456789/etcd0-2020-01-01-00.00.00-r1-k00000000.tar.gz.age",
  ];
  const own = () => bucket.backups.filter((name) => !name.startsWith("etcd-other"));
  const local = () => model.host(unit).disk.list(DIRECTORY);
  beforeAll(async () => {
    etcd = await new BucketModel().deploy(3, probed, { backup_keep: 3 });
    ({ bucket, model } = etcd);
    FOREIGN.push(`k8s/${own()[0].split("/")[0]}/mine.tar.gz.age`);
    for (const key of FOREIGN.slice(0, -1)) bucket.objects.set(key, Buffer.from("theirs"));
  });

  test("the first goes up as soon as there is a bucket, and only the recovery key opens it", async () => {
    expect(own()).toEqual([
      expect.stringMatching(/^etcd-.+-\w{10}\/etcd\d-2026-01-01-[\d.]+-r1-k\w{8}\.tar\.gz\.age$/),
    ]);
    const stored = bucket.objects.get(`k8s/${own()[0]}`);
    expect(keysIn(toText(Buffer.from(await (await decrypterWith(etcd.key)).decrypt(stored))))).toEqual({ first: "1" });
    await expect((await decrypterWith(freshKey())).decrypt(stored)).rejects.toThrow("no identity matched");
  });

  test("each interval gets one, from whichever member comes first", async () => {
    for (const order of [UNITS, UNITS.toReversed()]) {
      model.clock.advance(INTERVAL_MS);
      for (const each of order) await etcd.fire(each);
    }
    expect(own().map((name) => /etcd\d-2026-01-01-(06|12)/.exec(name)?.[0] ?? "first")).toEqual(
      expect.arrayContaining(["first", "etcd0-2026-01-01-06", "etcd2-2026-01-01-12"]),
    );
    expect(own()).toHaveLength(3);
  });

  test("the oldest go, with their sums, and nothing that is another's", async () => {
    bucket.objects.set(FOREIGN.at(-1), Buffer.from("theirs"));
    const names = [];
    for (const _ of Array(3)) names.push((await act(etcd, "create-backup")).name);
    const kept = names.flatMap((name) => [`k8s/${name}`, `k8s/${name}.sha256`]);
    expect([...bucket.objects.keys()].sort()).toEqual([...FOREIGN, ...kept].sort());
    bucket.objects.delete(FOREIGN.at(-1));
  });

  test.each([
    [
      "changes it",
      ({ headers }, answer) => (headers.range ? { ...answer(), bytes: answer().bytes.toReversed() } : answer()),
      "was read back with other content",
    ],
    [
      "refuses a part",
      ({ url }, answer) => (url.includes("partNumber") ? s3Error(403, "QuotaExceeded", LAB_S3.accessKey) : answer()),
      "QuotaExceeded: [redacted]",
    ],
    [
      "fails after it has said 200",
      ({ method, url }, answer) =>
        method === "POST" && url.includes("uploadId") ? s3Error(200, "InternalError") : answer(),
      "InternalError",
    ],
  ])("if the bucket %s, nothing is left or pruned, and retries take no new snapshot", async (_name, meddle, reason) => {
    const [before, honest] = [[...bucket.objects.keys()], bucket.meddle];
    bucket.meddle = meddle;
    model.clock.advance(INTERVAL_MS);
    await etcd.fire(unit);
    const taken = local();
    model.clock.advance(5 * MINUTE_MS);
    await etcd.fire(unit);
    expect([[...bucket.objects.keys()], bucket.uploads.size, local()]).toEqual([before, 0, taken]);
    expect(await statusAfterHook(etcd)).toContain(reason);

    const noted = new Set();
    bucket.meddle = (_request, answer) => {
      noted.add(model.host(unit).disk.read("/var/lib/charm-state/etcd-0/backups/upload.json").includes(reason));
      return answer();
    };
    await etcd.fire(unit);
    bucket.meddle = honest;
    expect([...noted], "the fault stands while the next try runs").toEqual([true]);
    expect(own()).toContainEqual(expect.stringContaining(taken.at(-1).replace(".tar.gz", "")));
    expect(await statusAfterHook(etcd)).toMatch(/^active/);
  });

  test("one that could not be read back does not count, and a passing error is ridden out", async () => {
    const honest = bucket.meddle;
    bucket.meddle = ({ headers }, answer) => (headers.range ? s3Error(403, "AccessDenied") : answer());
    model.clock.advance(INTERVAL_MS);
    await etcd.fire(unit);
    expect((await act(etcd, "list-backups")).backups).toMatch(/bucket, unverified/);

    let requests = 0;
    bucket.meddle = (_request, answer) => (requests++ % 2 ? answer() : s3Error(503, "SlowDown"));
    const before = own();
    expect((await etcd.fire("etcd/1")).code).toBe(0);
    expect(own().filter((name) => !before.includes(name))).toEqual([expect.stringContaining("/etcd1-")]);
    bucket.meddle = honest;
    await etcd.fire(unit);
    expect(own()).toHaveLength(3);
  });

  test("a snapshot that waits to go up is dropped for a fresh one when the key changes", async () => {
    bucket.isDown = true;
    model.clock.advance(INTERVAL_MS);
    await etcd.fire(unit);
    etcd.cluster.keys.later = "2";
    etcd.key = freshKey();
    model.configure("kubernetes-control-plane", { recipient: await recipientOf(etcd.key) });
    await model.settle();
    bucket.isDown = false;
    for (const each of UNITS) await etcd.fire(each);
    expect((await act(etcd, "open", { from: "latest", key: etcd.key })).keys).toBe("first,later");
  });

  test("clients are told of the newest", async () => {
    await statusAfterHook(etcd);
    const { unitData } = model.view.relations("etcd:db")[0].ends.find(({ application }) => application === "etcd");
    const { last, uploaded } = JSON.parse(unitData[unit]["backup.v1"]);
    expect([uploaded, last.slice(0, 13)]).toEqual([last, model.clock.now().toISOString().slice(0, 13)]);
  });

  test("the credentials are in one private file, and in no status, log, argv or debug archive", async () => {
    const { path } = await act(etcd, "debug");
    const { disk } = model.host(unit);
    const traces = model.trace.flatMap(({ unit, logs, commands, toolCalls }) =>
      UNITS.includes(unit) ? [logs, commands, toolCalls] : [],
    );
    const said = JSON.stringify([traces, contentsOf(disk.read(path))]);
    expect([LAB_S3.accessKey, LAB_S3.secretKey].filter((key) => said.includes(key))).toEqual([]);
    const holders = Object.entries(disk.snapshot()).filter(([, content]) => content.includes(LAB_S3.secretKey));
    expect(holders.map(([file]) => [file, disk.stat(file).mode])).toEqual([[JOB, 0o600]]);
  });

  test("without a recipient nothing goes up, and the snapshots here go on", async () => {
    model.configure("kubernetes-control-plane", { recipient: "" });
    await model.settle();
    const [before, newest] = [[...bucket.objects.keys()], local().at(-1)];
    model.clock.advance(INTERVAL_MS);
    await etcd.fire(unit);
    expect([...bucket.objects.keys()]).toEqual(before);
    expect(local().at(-1)).not.toBe(newest);
    expect(await refusal(etcd, "create-backup")).toMatch(/no control plane has sent a recovery key/);
  });

  test("without the relation the credentials go, and doctor warns a healthy unit", async () => {
    model.removeRelation("etcd:s3-credentials", "s3-integrator");
    await etcd.allActive();
    expect(model.host(unit).disk.read(JOB)).not.toContain(LAB_S3.secretKey);
    const mend = "juju integrate etcd:s3-credentials s3-integrator";
    expect(await consult(etcd, unit)).toMatchObject({ healthy: "true", warning: { code: "no-remote-backup", mend } });
    expect(await refusal(etcd, "open", { from: "latest", key: etcd.key })).toContain(mend);
  });
});

describe("a new deployment on the same bucket", () => {
  let lost;
  let etcd;
  let names;
  async function succeed(options) {
    const heir = new BucketModel({ bucket: lost.bucket, ...options });
    heir.model.clock.advance(options.seed * 10 * INTERVAL_MS);
    return heir.deploy(1, probed, { backup_keep: 1 });
  }
  beforeAll(async () => {
    lost = await new BucketModel().deploy(1);
    lost.cluster.keys.precious = "2";
    await act(lost, "create-backup");
    names = lost.bucket.backups;
    etcd = await succeed({ seed: 1 });
  });

  test("prunes and overwrites nothing of its predecessor's", async () => {
    const theirs = () => [...lost.bucket.objects].filter(([key]) => key.includes(names[0].split("/")[0]));
    const before = theirs();
    for (const _ of Array(2)) await act(etcd, "create-backup");
    expect([theirs(), before.length, lost.bucket.backups.length]).toEqual([before, 4, 3]);
  });

  test("lists them with its own", async () => {
    const rows = (await act(etcd, "list-backups")).backups.split("\n").map((line) => line.split(/ {2,}/));
    expect(rows).toEqual([
      ["NAME", "AGE", "SIZE", "REVISION", "WHERE"],
      [expect.stringMatching(/\.age$/), "0m", "1 KiB", "1", "bucket"],
      [expect.stringMatching(/^etcd0-.*\.tar\.gz$/), "0m", "1 KiB", "1", "local"],
      [names[1], expect.stringMatching(/^2d1[12]h$/), "1 KiB", "2", "bucket, other deployment"],
      [names[0], expect.stringMatching(/^2d1[12]h$/), "1 KiB", "1", "bucket, other deployment"],
    ]);
  });

  test("lists and opens its local ones while the bucket is down", async () => {
    lost.bucket.isDown = true;
    const { backups, warning } = await act(etcd, "list-backups");
    const { keys } = await act(etcd, "open", { from: backups.split("\n")[1].split(" ")[0] });
    lost.bucket.isDown = false;
    expect([warning, keys]).toEqual([expect.stringContaining("ECONNREFUSED"), "first"]);
  });

  test("takes for the latest the newest that the key opens, or any by its name", async () => {
    const { key } = lost;
    expect(await act(etcd, "open", { from: "latest", key })).toMatchObject({ name: names[1], keys: "first,precious" });
    expect((await act(etcd, "open", { from: names[0], key })).keys).toBe("first");
  });

  test.each([
    [() => ({ from: "latest" }), /recovery key is missing/],
    [() => ({ from: names[0] }), /recovery key is missing/],
    [() => ({ from: "latest", key: freshKey() }), /key is wrong: it opens none of the bucket's 3 backups/],
    [() => ({ from: names[0], key: etcd.key }), /key is wrong: .* is encrypted to another/],
    [() => ({ from: "/etc/passwd", key: lost.key }), /There is no backup named \/etc\/passwd/],
    [() => ({}), /snapshot is missing or empty/],
  ])("refuses %s", async (params, reason) => {
    expect(await refusal(etcd, "open", params())).toMatch(reason);
  });

  test.each([
    ["cut short", (bytes) => bytes.subarray(0, -1)],
    ["cut after its header", (bytes) => bytes.subarray(0, bytes.indexOf("\n", bytes.indexOf("\n--- ") + 1) + 17)],
    ["with a changed byte", (bytes) => bytes.map((byte, at) => (at === bytes.length - 40 ? ~byte : byte))],
    ["that is empty", () => Buffer.alloc(0)],
    ["of zeros", (bytes) => Buffer.alloc(bytes.length)],
  ])("refuses an object %s", async (_name, damage) => {
    const [{ objects }, key] = [lost.bucket, `k8s/${names[1]}`];
    const whole = objects.get(key);
    objects.set(key, damage(whole));
    const message = await refusal(etcd, "open", { from: "latest", key: lost.key });
    objects.set(key, whole);
    expect(message).toMatch(/damaged or cut short/);
  });

  test("refuses a download that falls short, and one that the disk has no room for", async () => {
    const [params, honest, host] = [{ from: "latest", key: lost.key }, lost.bucket.meddle, etcd.model.host(unit)];
    lost.bucket.meddle = ({ headers }, answer) => (headers.range ? { ...answer(), bytes: Buffer.alloc(9) } : answer());
    expect(await refusal(etcd, "open", params)).toMatch(/^Cannot download .*the bucket sent 9$/);
    lost.bucket.meddle = honest;
    extrasOf(host).freeBytes = 100;
    expect(await refusal(etcd, "open", params)).toMatch(/lacks room/);
    extrasOf(host).freeBytes = 2 ** 32;
  });

  test.each([
    ["as it is", (bytes) => toText(Buffer.from(bytes))],
    ["in armour", armor.encode],
    ["in armour from Windows", (bytes) => `\uFEFF\r\n${armor.encode(bytes).replaceAll("\n", "\r\n").trim()}`],
  ])("opens an attached age file %s, given its key", async (_name, save) => {
    const encrypter = new Encrypter();
    encrypter.addRecipient(await recipientOf(lost.key));
    const file = await encrypter.encrypt(toBytes(archiveOf({ db: databaseOf({ attached: "1" }) })));
    etcd.model.attachResource("etcd", "snapshot", save(file));
    expect((await act(etcd, "open", { key: lost.key })).keys).toBe("attached");
    expect(await refusal(etcd, "open", {})).toMatch(/recovery key is missing/);
  });

  test("with the old key and an empty database, never takes its own for the latest, nor does the next", async () => {
    const empty = await succeed({ seed: 2, key: lost.key });
    const params = { from: "latest", key: lost.key };
    expect((await act(empty, "open", params)).name).toBe(names[1]);
    expect(await refusal(etcd, "open", params)).toContain(`may be empty. Choose from=${names[1]} or`);
    for (const name of ["a", "b", "c"]) empty.cluster.keys[name] = "busy";
    const { name } = await act(empty, "create-backup");
    expect(await refusal(empty, "open", params)).toContain(`Choose from=${name} or from=${names[1]}`);
  });

  test("once restored and on the old key, uploads what it holds now, and never its empty self", async () => {
    const { bucket, key } = lost;
    for (const name of bucket.backups)
      if (name.includes(/-k\w+/.exec(names[0])[0]) && !names.includes(name)) bucket.objects.delete(`k8s/${name}`);
    // A snapshot of the empty cluster waits to go up.
    bucket.meddle = ({ method }, answer) => (method === "GET" ? answer() : s3Error(403, "AccessDenied"));
    await refusal(etcd, "create-backup");
    await act(etcd, "restore", { from: "latest", "recovery-key": key });
    await etcd.model.settle();
    bucket.meddle = (_request, answer) => answer();
    etcd.model.configure("kubernetes-control-plane", { recipient: await recipientOf(key) });
    await etcd.allActive();

    const { name, keys } = await act(etcd, "open", { from: "latest", key });
    expect([names.includes(name), keys]).toEqual([false, "first,precious"]);
    expect(bucket.backups).toEqual([...names, name].sort());
  });
});

describe("snapshots on the unit", () => {
  let etcd;
  let host;
  const FOREIGN = "etcd0-2020-01-01-00.00.00.tar.gz";
  const EARLIER = "etcd0-2030-01-01-00.00.00.tar.gz";
  const local = () => host.disk.list(DIRECTORY);
  beforeAll(async () => {
    etcd = await new EtcdModel().deploy(1, probed, { backup_keep: 2 });
    host = etcd.model.host(unit);
    extrasOf(host).hasRunBackup = true;
  });

  test("a cluster that has never held a key gets none", async () => {
    expect(await refusal(etcd, "create-backup")).toMatch(/never held a key/);
    expect([local(), await statusAfterHook(etcd)]).toEqual([[], expect.stringMatching(/^active/)]);
    etcd.cluster.keys.k = "1";
  });

  test("the last that it wrote are kept, whatever the clock says, and other files too", async () => {
    for (const name of [FOREIGN, EARLIER])
      host.disk.write(`${DIRECTORY}/${name}`, archiveOf({ db: databaseOf({ old: "1" }) }));
    host.disk.write("/var/lib/charm-state/etcd-0/backups/archives.v1", `${DIRECTORY}/${EARLIER}\n`);
    expect((await act(etcd, "list-backups")).backups).toMatch(new RegExp(`${EARLIER} .* unknown +local$`));
    expect((await act(etcd, "open", { from: EARLIER })).keys).toBe("old");

    const paths = [(await act(etcd, "create-backup")).path, (await act(etcd, "create-backup")).path];
    expect(local().map((name) => `${DIRECTORY}/${name}`)).toEqual([`${DIRECTORY}/${FOREIGN}`, ...paths]);
    expect([host.disk.stat(paths[0]).mode, keysIn(host.disk.read(paths[0]))]).toEqual([0o600, { k: "1" }]);
  });

  test("one that fails its trial, or has no room, adds and deletes nothing", async () => {
    const before = local();
    let isDamaged = true;
    host.onCommand("etcd.etcdutl", (args, { next }) =>
      isDamaged && args[1] === "restore" ? { code: 1, stderr: "Error: expected sha256\n" } : next(),
    );
    expect(await refusal(etcd, "create-backup")).toContain("Cannot verify the snapshot: Error: expected sha256");
    isDamaged = false;
    extrasOf(host).freeBytes = 1000;
    expect(await refusal(etcd, "create-backup")).toContain("backup-workspace has less than 1024 MiB free");
    expect((await act(etcd, "safety")).problem).toContain("has less than 1024 MiB free");
    extrasOf(host).freeBytes = 2 ** 32;
    expect([local(), host.disk.list("/var/snap/etcd/common").filter((name) => /workspace/.test(name))]).toEqual([
      before,
      [],
    ]);
  });

  test("three are kept from before restores, beside the others, and a member that is down gives its file", async () => {
    const before = local();
    const names = [];
    for (const _ of Array(3)) names.push((await act(etcd, "safety")).name);
    host.disk.write("/var/snap/etcd/current/member/snap/db", databaseOf({ stored: "1" }));
    host.systemd.stop(SERVICE);
    names.push((await act(etcd, "safety")).name);
    expect(local()).toEqual([...before, ...names.slice(1)].sort());
    expect((await act(etcd, "open", { from: names[1] })).keys).toBe("k");
    expect((await act(etcd, "open", { from: names[3] })).keys).toBe("stored");
  });
});
