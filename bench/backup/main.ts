/** `npm run bench:backup`: brings a cluster with a large database back from nothing, and exits 1 if a charm takes too much memory. */

import { randomUUID } from "node:crypto";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { Command } from "commander";
import { wholeNumber } from "../../lab/src/client/command-line.ts";
import { progress } from "../../lab/src/labctl/progress.ts";
import { findLab } from "../../lab/src/machines/index.ts";
import { unlessGone } from "../../lab/src/machines/waiting.ts";
import { CONTROL_PLANE, ETCD, WORKER } from "../../lab/src/names.ts";
import { changeBundle } from "../../lab/src/scripting.ts";
import { reasonOf } from "../../src/machine/messages.ts";
import { juju, kubectl, labctl, runAction, unitsOf, untilActive, untilSettled } from "../lab.ts";
import { startPods } from "../operations/cluster.ts";

const S3 = "s3-integrator";
const MOST_MIB = 200;

const { size } = new Command("npm run bench:backup --")
  .description("Backs a cluster up to SeaweedFS, destroys it, and restores it on a new deployment. Needs root.")
  .option("--size <MiB>", "how much the database holds", wholeNumber, 1024)
  .parse()
  .opts<{ size: number }>();

const member = async () => (await unitsOf(ETCD))[0]?.id ?? "";

/** Runs Python on the member, with `call` for etcd's gateway. */
const python = async (code: string) =>
  juju(
    "exec",
    `--unit=${await member()}`,
    "--wait=30m",
    "--",
    `python3 - <<'END'
import base64, hashlib, json, os, urllib.request
text = lambda data: base64.b64encode(data).decode()
def call(verb, key, **more):
    body = json.dumps({"key": text(key.encode()), **more}).encode()
    return json.load(urllib.request.urlopen("http://127.0.0.1:4001/v3/kv/" + verb, body))
${code}
END`,
  );

/** Random bytes do not compress, so all of the database travels. Each value fills whole pages. */
const FILL = `for n in range(${size}): call("put", f"big/{n}", value=text(os.urandom(2**20 - 1024)))`;
const LAST = `print(hashlib.sha256(call("range", "big/${size - 1}")["kvs"][0]["value"].encode()).hexdigest())`;

async function relateBucket(): Promise<void> {
  await juju("deploy", S3, "--to", `${(await unitsOf(ETCD))[0]?.machine}`);
  await juju("integrate", ETCD, S3);
  await untilActive();
}

/** The most that any of the charm's processes has had resident, by the kernel's own high-water mark. */
function peakMib(): number {
  const peaks = readdirSync("/proc").map((pid) => {
    const read = (file: string) =>
      (/^\d+$/.test(pid) && unlessGone(() => readFileSync(`/proc/${pid}/${file}`, "utf8"))) || "";
    const isOurs = /(launcher|etcd-backup)\.cjs/.test(read("cmdline")) && read("cgroup").includes("ck-lab");
    return isOurs ? Number(/VmHWM:\s*(\d+)/.exec(read("status"))?.[1] ?? 0) / 1024 : 0;
  });
  return Math.max(...peaks);
}

async function measure(name: string, work: () => Promise<unknown>): Promise<void> {
  let peak = 0;
  const sampler = setInterval(() => (peak = Math.max(peak, peakMib())), 200);
  const startedAt = performance.now();
  await work().finally(() => clearInterval(sampler));
  const isMet = peak > 0 && peak < MOST_MIB;
  const seconds = Math.round((performance.now() - startedAt) / 1000);
  console.log(`| ${name} | ${seconds} s | ${Math.ceil(peak)} MiB | ${isMet ? "met" : "MISSED"} |`);
  if (!isMet) process.exitCode = 1;
}

if (findLab()) {
  console.error('ERROR A lab is already up. Run "lab/labctl down" first.');
  process.exit(1);
}
const scratch = mkdtempSync(join(tmpdir(), "bench-backup-"));
try {
  const bundle = changeBundle("core.yaml", scratch, {
    [ETCD]: { options: { bind_with_insecure_http: true } },
    [CONTROL_PLANE]: { options: { "encrypt-secrets": true } },
    [WORKER]: { num_units: 1 },
  });
  progress("Deploying");
  await labctl("up", bundle);
  await relateBucket();
  const secret = randomUUID();
  await kubectl("create", "secret", "generic", "kept", `--from-literal=value=${secret}`);
  await startPods();
  const { key } = await runAction([`${CONTROL_PLANE}/leader`], "get-recovery-key");
  progress(`Writing ${size} MiB`);
  const written = await python(`${FILL}\n${LAST}`);

  console.log(`On ${cpus().length} x ${cpus()[0]?.model}.\n\n| Step | Took | Peak | Target |\n|---|---|---|---|`);
  await measure("`create-backup`", async () => runAction([await member()], "create-backup"));
  const apps = Object.keys(JSON.parse(await juju("status", "--format=json")).applications);
  await juju("remove-application", ...apps, "--force", "--no-wait", "--no-prompt");
  await untilSettled();
  await measure("Deploying anew", () => juju("deploy", bundle).then(relateBucket));
  await measure("`restore`", async () => runAction([await member()], "restore", "from=latest", `recovery-key=${key}`));
  await measure("Until every unit is active", () => untilSettled().then(untilActive));

  if ((await python(LAST)) !== written) throw new Error("The restore did not bring the last value back");
  if (atob(await kubectl("get", "secret", "kept", "--output=jsonpath={.data.value}")) !== secret)
    throw new Error("The restore did not bring the Secret back");
  await kubectl("rollout", "status", "daemonset/bystander", "--timeout=300s");
} catch (error) {
  console.error(`ERROR ${reasonOf(error)}\n${await juju("status").catch(reasonOf)}`);
  process.exitCode = 1;
} finally {
  await labctl("down");
  rmSync(scratch, { recursive: true });
}
