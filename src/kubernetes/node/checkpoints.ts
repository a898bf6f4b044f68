/**
 * The kubelet's CPU and memory managers each keep a checkpoint of what they have handed out. On one that was made under
 * other settings, the kubelet answers for a moment and then exits, again and again.
 */
import * as v from "valibot";
import type { Context } from "../../juju/index.ts";
import { isProven, isSetUp, patientOf } from "../../machine/daemon.ts";
import { ensureAbsent } from "../../machine/files.ts";
import { fingerprint } from "../../machine/fingerprint.ts";
import type { Host } from "../../machine/host.ts";
import { isMapping } from "../../machine/mapping.ts";
import { awaitHealth, PROBATION_MS } from "../../machine/probation.ts";
import { RECORDS, StoredRecord } from "../../machine/record.ts";
import { stateOf, systemctl } from "../../machine/systemd.ts";
import { KUBELET } from "../component.ts";
import { valueIn } from "../settings/extra.ts";
import { type KubeletSettings, kubeletOnDisk } from "./kubelet.ts";

const MANAGERS = ["cpu", "memory"] as const;
type Manager = (typeof MANAGERS)[number];

const pathOf = (manager: Manager, { args }: KubeletSettings) =>
  `${valueIn(args, "root-dir") ?? "/var/lib/kubelet"}/${manager}_manager_state`;

/** For each manager, a digest of the settings that its checkpoint holds only under. */
function premisesOf({ config, args }: KubeletSettings): Record<Manager, string> {
  function setting(flag: string, key: string): string[] {
    const given = args.flatMap(([name, value]) => (name === flag ? value.split(",") : []));
    return (given.length > 0 ? given : asFlag(config[key])).map((item) => item.trim()).sort();
  }
  /** The default policy hands nothing out, so nothing else matters to it. */
  function premise([policy = "none"]: string[], ...others: string[][]): string {
    return fingerprint(policy.toLowerCase() === "none" ? [] : [policy, others]);
  }
  const cpusIn = (reserved: string[]) => reserved.filter((item) => item.startsWith("cpu="));
  return {
    cpu: premise(
      setting("cpu-manager-policy", "cpuManagerPolicy"),
      setting("cpu-manager-policy-options", "cpuManagerPolicyOptions"),
      setting("reserved-cpus", "reservedSystemCPUs"),
      cpusIn(setting("kube-reserved", "kubeReserved")),
      cpusIn(setting("system-reserved", "systemReserved")),
    ),
    memory: premise(
      setting("memory-manager-policy", "memoryManagerPolicy"),
      setting("reserved-memory", "reservedMemory"),
    ),
  };
}

/** A value of the file as the items of its flag, so that moving a setting between the two drains nothing. */
function asFlag(value: unknown): string[] {
  if (Array.isArray(value)) return value.map((item) => JSON.stringify(item));
  if (isMapping(value)) return Object.entries(value).map(([key, each]) => `${key}=${each}`);
  return `${value ?? ""}`.split(",").filter(Boolean);
}

const recordOf = ({ files }: Host) =>
  new StoredRecord(files, `${RECORDS}/kubelet-checkpoints.json`, 1, v.record(v.string(), v.string()));

function outdatedBy(host: Host, settings: KubeletSettings): string[] {
  const after = premisesOf(settings);
  const before = recordOf(host).read() ?? after;
  const paths = MANAGERS.flatMap((manager) => (before[manager] === after[manager] ? [] : pathOf(manager, settings)));
  return paths.filter((path) => host.files.stat(path));
}

/** To be asked before the settings on disk are replaced. */
export function wouldOutdateCheckpoints(host: Host, wanted: KubeletSettings): boolean {
  if (!recordOf(host).read()) recordOf(host).write(premisesOf(kubeletOnDisk(host)));
  return outdatedBy(host, wanted).length > 0;
}

/** It goes by the settings on disk, so it serves a rollback and the retry of a killed hook too. */
export async function restartKubelet(host: Host): Promise<void> {
  const settings = kubeletOnDisk(host);
  await removeCheckpoints(host, outdatedBy(host, settings));
  recordOf(host).write(premisesOf(settings));
  await systemctl(host, "restart", KUBELET);
}

async function removeCheckpoints(host: Host, paths: readonly string[]): Promise<void> {
  // A kubelet that runs would write them again.
  if (paths.length > 0) await systemctl(host, "stop", KUBELET);
  for (const path of paths) ensureAbsent(host.files, path);
}

/**
 * A checkpoint is also outdated when the machine's CPUs or memory change, which only the kubelet can tell. One that
 * does not run can stop no pod, so there is no drain.
 */
export async function dropRefusedCheckpoints({ host, log }: Context): Promise<void> {
  if (!isSetUp(host, KUBELET) || isProven(host, KUBELET) || (await stateOf(host, KUBELET)).restarts === 0) return;
  const patience = { patienceMs: PROBATION_MS, probationMs: PROBATION_MS };
  const failure = await awaitHealth(host, [patientOf(host, { unit: KUBELET })], patience);
  const manager = MANAGERS.find((name) => failure?.reason.includes(`start ${name} manager error`));
  const path = manager && pathOf(manager, kubeletOnDisk(host));
  if (!path || !host.files.stat(path)) return;
  log.warn(`Removing ${path}, since the kubelet does not start on it: ${failure?.reason}`);
  await removeCheckpoints(host, [path]);
}
