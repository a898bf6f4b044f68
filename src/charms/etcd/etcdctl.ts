import { basename } from "node:path";
import { SetupError } from "../../machine/command.ts";
import type { Host } from "../../machine/host.ts";
import { oneLine } from "../../machine/messages.ts";
import { withScratchAt } from "../../machine/scratch.ts";
import { installedSnap } from "../../machine/snaps.ts";
import { httpsUrl } from "../../net/url.ts";
import { identityPaths } from "../../pki/store.ts";
import type { Config } from "./config.ts";
import { SLOW } from "./data.ts";
import { COMMON, TLS_DIRECTORY } from "./paths.ts";
import { installedSeries, isSince, SNAP } from "./series.ts";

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
  const { ca, client } = identityPaths(TLS_DIRECTORY);
  return [`--endpoints=${httpsUrl(localServer)}`, `--cacert=${ca}`, `--cert=${client.cert}`, `--key=${client.key}`];
}

/** Lends `work` a private directory that the tools, which are confined, can reach. */
export function withWorkspace<T>(host: Host, work: (directory: string) => Promise<T>): Promise<T> {
  return withScratchAt(host, WORKSPACE, work);
}
