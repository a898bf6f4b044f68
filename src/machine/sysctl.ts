import * as v from "valibot";
import { runTo } from "./command.ts";
import { ensureFile, PUBLIC } from "./files.ts";
import { setFstabEntry } from "./fstab.ts";
import type { Host } from "./host.ts";
import { RECORDS, StoredRecord } from "./record.ts";

export type KernelParameters = Readonly<Record<string, string>>;

const FOLDER = "/etc/sysctl.d";

export const hasIpv6 = (host: Host): boolean => host.files.stat("/proc/net/if_inet6") !== undefined;

/** Sets kernel parameters now and, through /etc/sysctl.d/`name`.conf, at every boot. */
export async function ensureSysctl(host: Host, name: string, parameters: KernelParameters): Promise<void> {
  const path = `${FOLDER}/${name}.conf`;
  const lines = Object.entries(parameters).map(([key, value]) => `${key} = ${value}\n`);
  const content = lines.sort().join("");
  const loaded = new StoredRecord(host.files, `${RECORDS}/sysctl/${name}.json`, 1, v.string());
  if (loaded.read() === content && host.files.read(path) === content) return;

  loaded.remove();
  ensureFile(host.files, { path, content, mode: PUBLIC });
  await runTo("set kernel parameters", host, ["sysctl", "-p", path]);
  loaded.write(content);
}

/** For defaults: those that no other file under /etc/sysctl.d sets, be it the operator's or another charm's. */
export function unlessSetElsewhere({ files }: Host, name: string, parameters: KernelParameters): KernelParameters {
  const others = files.list(FOLDER).filter((file) => file !== `${name}.conf` && file.endsWith(".conf"));
  const keys = others.flatMap((file) => files.read(`${FOLDER}/${file}`)?.match(/^[\w./-]+/gm) ?? []);
  const taken = new Set(keys.map((key) => key.replaceAll("/", ".")));
  return Object.fromEntries(Object.entries(parameters).filter(([key]) => !taken.has(key)));
}

/**
 * Makes parameters read as given inside a container, which may not change them, by mounting files from `directory`
 * over /proc/sys. Lines in /etc/fstab bring the mounts back at boot.
 */
export async function maskKernelParameters(host: Host, directory: string, parameters: KernelParameters): Promise<void> {
  for (const [key, value] of Object.entries(parameters)) {
    const [source, target] = [`${directory}/${key}`, `/proc/sys/${key.replaceAll(".", "/")}`];
    if (host.files.read(target)?.trim() === value) continue;

    ensureFile(host.files, { path: source, content: `${value}\n`, mode: PUBLIC });
    setFstabEntry(host.files, target, `${source} ${target} none bind,nofail 0 0`);
    await runTo(`mask ${key}`, host, ["mount", "--bind", source, target]);
  }
}
