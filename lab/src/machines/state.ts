/** The running lab's folder. Every mount in it belongs to a machine's own namespace, so the host sees only files. */
import { existsSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as v from "valibot";

/** Exists from `startLab` until `down`, which removes it with whatever others have put there. */
export const STATE_DIR = "/var/lib/ck-lab";

/** A copy of lab/guest, so that a running lab does not depend on the project's folder. */
export const GUEST_DIR = join(STATE_DIR, "guest");
export const MACHINES_DIR = join(STATE_DIR, "machines");
export const LAB_FILE = join(STATE_DIR, "lab.json");

const LabRecord = v.object({
  version: v.literal(1),
  system: v.string(),
  /** What lies over the system on every machine's disk, topmost first. */
  layers: v.array(v.string()),
  /** The host folders that every machine sees, read-only. */
  binds: v.array(v.object({ source: v.string(), target: v.string() })),
  kubectl: v.string(),
});
export type LabRecord = v.InferOutput<typeof LabRecord>;

const MachineRecord = v.object({
  version: v.literal(1),
  name: v.string(),
  hostname: v.string(),
  addresses: v.array(v.string()),
});
export type MachineRecord = v.InferOutput<typeof MachineRecord>;

export function machineDir(name: string): string {
  return join(MACHINES_DIR, name);
}

export function machineFile(name: string): string {
  return join(machineDir(name), "machine.json");
}

export function writeRecord(file: string, record: LabRecord | MachineRecord): void {
  writeFileSync(`${file}.new`, JSON.stringify(record));
  renameSync(`${file}.new`, file);
}

export function readLab(): LabRecord {
  return readRecord(LAB_FILE, LabRecord);
}

export function readMachines(): MachineRecord[] {
  return readdirSync(MACHINES_DIR)
    .map(machineFile)
    .filter((file) => existsSync(file))
    .map((file) => readRecord(file, MachineRecord));
}

function readRecord<Schema extends v.GenericSchema>(file: string, schema: Schema): v.InferOutput<Schema> {
  const result = v.safeParse(schema, JSON.parse(readFileSync(file, "utf8")));
  if (!result.success) throw new Error(`${file} is from another version of the lab. Run "labctl down" first.`);
  return result.output;
}
