/** The snap that is installed: its release series, such as 3.5, and its tools. */

import { basename } from "node:path";
import * as v from "valibot";
import { badOption, onSetback } from "../../../juju/index.ts";
import { SetupError } from "../../../machine/command.ts";
import { SLOW } from "../../../machine/disk.ts";
import { ensureFile, PUBLIC } from "../../../machine/files.ts";
import type { Host } from "../../../machine/host.ts";
import { oneLine } from "../../../machine/messages.ts";
import { compareVersions } from "../../../machine/order.ts";
import { RECORDS, StoredRecord } from "../../../machine/record.ts";
import { chosenTimer, ensureRefreshTimer, givenRefreshTimer, monthlyTimer } from "../../../machine/refresh-timer.ts";
import { withScratchAt } from "../../../machine/scratch.ts";
import { installedSnap, seriesOf } from "../../../machine/snaps.ts";
import { httpsUrl } from "../../../net/url.ts";
import type { Etcd } from "../declarations.ts";
import { COMMON } from "../paths.ts";
import type { Config } from "./config.ts";
import { TLS_PATHS } from "./identity.ts";

export const SNAP = { name: "etcd" };

/** Those that this charm runs, oldest first. No Kubernetes that it meets sets an upper limit. */
export const SERIES = ["3.4", "3.5", "3.6"] as const;

export const oldestOf = (series: readonly string[]): string | undefined => series.toSorted(compareVersions)[0];

export const seriesAfter = (series: string): string | undefined =>
  SERIES.find((each) => compareVersions(each, series) > 0);

export function installedSeries(host: Host): string | undefined {
  const version = installedSnap(host, SNAP.name)?.version;
  return version && seriesOf(version);
}

export const isSince = (first: (typeof SERIES)[number], series: string | undefined): boolean =>
  series !== undefined && compareVersions(series, first) >= 0;

/** Whether an API server asks it for the progress of a watch. Earlier releases answer wrongly. */
export function answersProgressRequests(version: string): boolean {
  return compareVersions(version, seriesOf(version) === "3.4" ? "3.4.31" : "3.5.13") >= 0;
}

export const ETCDCTL = "/snap/bin/etcd.etcdctl";
export const ETCDUTL = "/snap/bin/etcd.etcdutl";

const WORKSPACE = `${COMMON}/workspace`;

/** Resolves to its output. `goal` completes "Cannot …". */
export async function runTool(goal: string, host: Host, [tool, ...args]: [string, ...string[]], env = {}) {
  const { code, stdout, stderr } = await host.run(tool, args, { ...SLOW, env });
  if (code === 0) return stdout;
  throw new SetupError(`Cannot ${goal}: ${reasonIn(stderr) || `${basename(tool)} exited with ${code}`}`);
}

export const etcdctl = (goal: string, host: Host, args: readonly string[]): Promise<string> =>
  runTool(goal, host, [ETCDCTL, ...args]);

/** A tool's log, in JSON, comes before the reason, and so does 3.5's advice to use etcdutl. */
export const reasonIn = (stderr: string): string => oneLine(stderr.replace(/^(\{|Deprecated:|\d{4}-\S+\t).*$/gm, ""));

export const hasEtcdutl = (host: Host): boolean => !!host.files.stat(ETCDUTL);

/** The tool that checks and restores snapshots. etcdutl came with 3.5, and etcdctl lost those commands with 3.6. */
export const restorerOn = (host: Host): string =>
  hasEtcdutl(host) || isSince("3.6", installedSeries(host)) ? ETCDUTL : ETCDCTL;

export const canRestore = (host: Host): boolean => restorerOn(host) === ETCDCTL || hasEtcdutl(host);

export const lacksEtcdutl = (version: string | undefined): string =>
  `The snap of etcd ${version} has no etcdutl, so it can neither check nor restore a snapshot: use a snap that has`;

export function requireRestorer(host: Host): string {
  if (!canRestore(host)) throw new SetupError(lacksEtcdutl(installedSnap(host, SNAP.name)?.version));
  return restorerOn(host);
}

export function flagsToReach({ localServer }: Config): string[] {
  const { ca, client } = TLS_PATHS;
  return [`--endpoints=${httpsUrl(localServer)}`, `--cacert=${ca}`, `--cert=${client.cert}`, `--key=${client.key}`];
}

/** Lends `work` a private directory that the tools, which are confined, can reach. */
export function withWorkspace<T>(host: Host, work: (directory: string) => Promise<T>): Promise<T> {
  return withScratchAt(host, WORKSPACE, work);
}

const ROOT_ALIASES = "/root/.bash_aliases";

/** Lets root run `etcd.etcdctl` without flags for TLS. A file that is there is the operator's. */
export function equipRoot({ host }: Etcd): void {
  if (host.files.stat(ROOT_ALIASES)) return;
  const { ca, client } = TLS_PATHS;
  const content = `export ETCDCTL_CACERT=${ca} ETCDCTL_CERT=${client.cert} ETCDCTL_KEY=${client.key}\n`;
  ensureFile(host.files, { path: ROOT_ALIASES, content, mode: PUBLIC });
}

const applied = v.object({ option: v.string(), timer: v.string() });

/** Applies `snapd_refresh`, and resolves to the timer that it stands for. An operator's later setting stands. */
export async function scheduleRefreshes(context: Etcd): Promise<string | undefined> {
  const { host, model, options } = context;
  const option = options.snapd_refresh;
  const record = new StoredRecord(host.files, `${RECORDS}/snapd-refresh.json`, 1, applied);
  const last = record.read();
  if (option === "max") chosenTimer(host).remove();
  else chosenTimer(host).write(option);
  if (last?.option === option) return last.timer;
  // snapd takes no settings until it has a snap.
  if (!installedSeries(host)) return undefined;
  // A control plane on this machine has an hour of its own, which parts the members just as well.
  if (option === "max" && ![undefined, last?.timer].includes(givenRefreshTimer(host))) return undefined;

  const timer = option === "max" ? await monthlyTimer(host, model.unit.name) : option;
  const refuse = ({ message }: Error) => {
    throw badOption(context, `Cannot apply snapd_refresh. ${message}`, { snapd_refresh: null });
  };
  await ensureRefreshTimer(host, timer).catch(onSetback(refuse));
  record.write({ option, timer });
  return timer;
}
