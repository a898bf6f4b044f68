import { runTo } from "../../machine/command.ts";
import type { Host } from "../../machine/host.ts";
import { privateDirectory } from "../../machine/scratch.ts";
import { httpsUrl } from "../../net/url.ts";
import { identityPaths } from "../../pki/store.ts";
import type { Config } from "./config.ts";
import { SLOW } from "./data.ts";
import { COMMON, TLS_DIRECTORY } from "./paths.ts";

export const ETCDCTL = "/snap/bin/etcd.etcdctl";

const WORKSPACE = `${COMMON}/workspace`;

/** For commands that work on files. `goal` completes "Cannot …". */
export function etcdctl(goal: string, host: Host, args: readonly string[], api = 3): Promise<string> {
  return runTo(goal, host, [ETCDCTL, ...args], { ...SLOW, env: { ETCDCTL_API: `${api}` } });
}

export function flagsToReach({ localServer }: Config): string[] {
  const { ca, client } = identityPaths(TLS_DIRECTORY);
  return [`--endpoints=${httpsUrl(localServer)}`, `--cacert=${ca}`, `--cert=${client.cert}`, `--key=${client.key}`];
}

/** Lends `work` a private directory that etcdctl, which is confined, can reach. */
export async function withWorkspace<T>(host: Host, work: (directory: string) => Promise<T>): Promise<T> {
  host.files.remove(WORKSPACE);
  await privateDirectory(host, WORKSPACE);
  try {
    return await work(WORKSPACE);
  } finally {
    host.files.remove(WORKSPACE);
  }
}
