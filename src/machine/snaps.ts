import * as v from "valibot";
import { runTo } from "./command.ts";
import type { Host } from "./host.ts";
import { RECORDS, StoredRecord } from "./record.ts";

export interface Snap {
  readonly name: string;
  readonly classic?: boolean;
}

export interface InstalledSnap {
  readonly version: string;
  /** The channel that a charm last installed it from. Undefined if none did. */
  readonly channel: string | undefined;
}

const DOWNLOAD = { timeoutMs: 20 * 60_000 };
const RISKS = ["stable", "candidate", "beta", "edge"];

const channelRecord = (host: Host, name: string) =>
  new StoredRecord(host.files, `${RECORDS}/snaps/${name}.json`, 1, v.string());

/** Completes a channel as snapd does: `1.34` is `1.34/stable`, and `edge` is `latest/edge`. */
export function parseChannel(text: string): string {
  const parts = text.trim().toLowerCase().split("/");
  if (RISKS.includes(parts[0] ?? "")) parts.unshift("latest");
  if (parts.length === 1) parts.push("stable");
  const isValid =
    parts.length <= 3 && RISKS.includes(parts[1] ?? "") && parts.every((part) => /^\w[\w.-]*$/.test(part));
  if (!isValid) throw new Error(`"${text}" is not a snap channel (such as 1.34/stable)`);
  return parts.join("/");
}

/** Reads the mounted snap, so it costs no process. */
export function installedSnap(host: Host, name: string): InstalledSnap | undefined {
  const version = /^version: *['"]?([^'"\s]+)/m.exec(
    host.files.read(`/snap/${name}/current/meta/snap.yaml`) ?? "",
  )?.[1];
  return version === undefined ? undefined : { version, channel: channelRecord(host, name).read() };
}

/** Asks the store which version a channel holds. Undefined if the snap has no such channel. */
export async function versionInStore(host: Host, name: string, channel: string): Promise<string | undefined> {
  const info = await runTo(`look up the ${name} snap`, host, ["snap", "info", name]);
  const rows = [...info.matchAll(/^\s+(\S+\/\S+):\s+(\S+)/gm)].map(([, name, version]) => ({ name, version }));
  // Branches are not listed. An arrow stands for the row above, and a dash for a closed channel.
  const row = rows.findIndex(({ name }) => name === channel.split("/", 2).join("/"));
  const version = rows.slice(0, row + 1).findLast(({ version }) => version !== "^" && version !== "↑")?.version;
  return version && /\w/.test(version) ? version : undefined;
}

/** Installs the snap from a channel, or moves it there. This calls the store, and snapd restarts the snap's daemons. */
export async function installSnap(host: Host, { name, classic }: Snap, channel: string): Promise<void> {
  const flags = [`--channel=${channel}`, ...(classic ? ["--classic"] : [])];
  // Without `--ignore-running`, one open `kubectl` would hold up a refresh.
  const verb = installedSnap(host, name) ? ["refresh", name, "--ignore-running"] : ["install", name];
  const record = channelRecord(host, name);
  record.remove();
  await runTo(`install the ${name} snap from ${channel}`, host, ["snap", ...verb, ...flags], DOWNLOAD);
  record.write(channel);
}

export async function setSnapOption(host: Host, name: string, key: string, value: string): Promise<void> {
  await runTo(`configure the ${name} snap`, host, ["snap", "set", name, `${key}=${value}`]);
}
