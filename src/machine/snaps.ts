import { basename } from "node:path";
import * as v from "valibot";
import { outputOf, runTo, SetupError } from "./command.ts";
import { fingerprint } from "./fingerprint.ts";
import type { Host, RunOptions } from "./host.ts";
import { poll } from "./poll.ts";
import { machineNote, RECORDS, StoredRecord, unlessDone } from "./record.ts";

export interface Snap {
  readonly name: string;
  readonly classic?: boolean;
}

export interface InstalledSnap {
  readonly version: string;
  /** The channel that it follows, or the `source` of the file that it came from. Undefined until a charm has looked. */
  readonly channel: string | undefined;
}

/** A snap in a file, such as a charm's resource. */
export interface SnapFile {
  readonly path: string;
  /** Stands in for a channel, and changes when the file does. */
  readonly source: string;
}

export const snapNote = v.object({ name: v.string(), revision: v.string(), channel: v.optional(v.string()) });
type SnapNote = v.InferOutput<typeof snapNote>;

const DOWNLOAD = { timeoutMs: 20 * 60_000 };
/** How `snap` exits when another change is in progress, or snapd has yet to finish its first boot. */
const BUSY = 10;
const BUSY_PATIENCE_MS = 5 * 60_000;
/** Starts the `source` of a file. By itself, it is the channel of a snap that something else installed from one. */
export const LOCAL = "local:";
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

/** `1.34` for `v1.34.3`, or for `1.34/stable`. Anything else stays as it is. */
export const seriesOf = (version: string): string => /^v?(\d+\.\d+)/.exec(version)?.[1] ?? version;

/** Reads the mounted snap, so it costs no process. */
export function installedSnap(host: Host, name: string): InstalledSnap | undefined {
  const version = /^version: *['"]?([^'"\s]+)/m.exec(
    host.files.read(`/snap/${name}/current/meta/snap.yaml`) ?? "",
  )?.[1];
  return version === undefined ? undefined : { version, channel: channelRecord(host, name).read() };
}

/** Like `installedSnap`, but asks snapd, once, about a snap that something else installed. */
export async function surveySnap(host: Host, name: string): Promise<InstalledSnap | undefined> {
  const installed = installedSnap(host, name);
  if (!installed || installed.channel) return installed;
  const listing = await runTo(`look up the ${name} snap`, host, ["snap", "list", name]);
  const tracking = listing.split("\n")[1]?.split(/\s+/)[3] ?? "-";
  const channel = tracking.includes("/") ? tracking : LOCAL;
  channelRecord(host, name).write(channel);
  return { ...installed, channel };
}

/** It costs no process. */
export const snapFile = (host: Host, path: string): SnapFile => ({
  path,
  source: LOCAL + fingerprint(host.files.stat(path)).slice(0, 16),
});

export async function inspectSnapFile(host: Host, { path }: SnapFile): Promise<{ name: string; version: string }> {
  const info = await runTo(`read ${basename(path)}`, host, ["snap", "info", path]);
  const [name, version] = ["name", "version"].map((key) => new RegExp(`^${key}: +(\\S+)`, "m").exec(info)?.[1]);
  if (!name || !version) throw new SetupError(`${basename(path)} is not a snap: attach one`);
  return { name, version };
}

/** Installs the snap from a file, unless it came from that one. Nothing vouches for the file but whoever attached it. */
export async function sideloadSnap(host: Host, { name, classic }: Snap, file: SnapFile): Promise<void> {
  if (installedSnap(host, name)?.channel === file.source) return;
  const held = (await inspectSnapFile(host, file)).name;
  if (held !== name) throw new SetupError(`${basename(file.path)} holds the ${held} snap: attach ${name}`);
  const flags = ["--dangerous", "--ignore-running", ...(classic ? ["--classic"] : [])];
  await changeSnap(host, name, file.source, basename(file.path), ["install", file.path, ...flags]);
}

/** Takes a snap that something else installed from a file to have come from this one. */
export const adoptSnapFile = (host: Host, name: string, { source }: SnapFile): void =>
  channelRecord(host, name).write(source);

/** For a base, or snapd itself, whose name depends on what the other snaps were built for. */
export async function sideloadFoundation(host: Host, file: SnapFile): Promise<void> {
  const done = new StoredRecord(host.files, `${RECORDS}/snap-files/${basename(file.path)}.json`, 1, v.string());
  if (done.read() === file.source) return;
  await sideloadSnap(host, await inspectSnapFile(host, file), file);
  done.write(file.source);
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
  const installed = await surveySnap(host, name);
  if (installed?.channel?.startsWith(LOCAL)) flags.push("--amend");
  // Without `--ignore-running`, one open `kubectl` would hold up a refresh.
  const verb = installed ? ["refresh", name, "--ignore-running"] : ["install", name];
  await changeSnap(host, name, channel, channel, [...verb, ...flags]);
}

/** Which revision is mounted and where it came from, for `revertSnap`. Undefined if the snap is not installed. */
export function noteSnap(host: Host, name: string): SnapNote | undefined {
  const revision = host.files.readLink(`/snap/${name}/current`);
  return revision ? { name, revision, channel: channelRecord(host, name).read() } : undefined;
}

/** Goes back to a revision that snapd has kept, with the options and data that it had, and to its channel. */
export async function revertSnap(host: Host, { name, revision, channel }: SnapNote): Promise<void> {
  const record = channelRecord(host, name);
  record.remove();
  if (noteSnap(host, name)?.revision !== revision)
    await haveSnapd(`revert the ${name} snap`, host, ["revert", name, `--revision=${revision}`, "--ignore-running"]);
  // snapd would go on following the new channel, and take its next release unasked.
  if (channel && !channel.startsWith(LOCAL))
    await haveSnapd(`revert the ${name} snap`, host, ["switch", name, `--channel=${channel}`]);
  if (channel) record.write(channel);
}

async function changeSnap(host: Host, name: string, source: string, shown: string, args: string[]): Promise<void> {
  const record = channelRecord(host, name);
  record.remove();
  await haveSnapd(`install the ${name} snap from ${shown}`, host, args, DOWNLOAD);
  record.write(source);
}

/** Keeps snapd from refreshing these snaps by itself. A command that names one still does. */
export async function holdSnaps(host: Host, names: readonly string[]): Promise<void> {
  const hold = () => haveSnapd("hold snapd's own refreshes", host, ["refresh", "--hold", ...names]);
  await unlessDone(machineNote(host.files, "held-snaps"), () => names.join(), hold);
}

export async function setSnapOption(host: Host, name: string, key: string, value: string): Promise<void> {
  await haveSnapd(`configure the ${name} snap`, host, ["set", name, `${key}=${value}`]);
}

/** Like `runTo`, for a `snap` command that makes a change. snapd refuses one while it is refreshing that snap by itself. */
export async function haveSnapd(
  goal: string,
  host: Host,
  args: readonly string[],
  options?: RunOptions,
): Promise<void> {
  const attempt = () => host.run("snap", args, options);
  const result = await poll(host.clock, BUSY_PATIENCE_MS, async () => {
    const answer = await attempt();
    return answer.code !== BUSY && answer;
  });
  outputOf(goal, "snap", result ?? (await attempt()));
}
