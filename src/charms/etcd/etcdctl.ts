import { SetupError } from "../../machine/command.ts";
import type { Host } from "../../machine/host.ts";
import { oneLine } from "../../machine/messages.ts";
import { withScratchAt } from "../../machine/scratch.ts";
import { httpsUrl } from "../../net/url.ts";
import { identityPaths } from "../../pki/store.ts";
import type { Config } from "./config.ts";
import { SLOW } from "./data.ts";
import { COMMON, TLS_DIRECTORY } from "./paths.ts";

export const ETCDCTL = "/snap/bin/etcd.etcdctl";

const WORKSPACE = `${COMMON}/workspace`;

/** Resolves to its output. `goal` completes "Cannot …". */
export async function etcdctl(goal: string, host: Host, args: readonly string[], api = 3): Promise<string> {
  const { code, stdout, stderr } = await host.run(ETCDCTL, args, { ...SLOW, env: { ETCDCTL_API: `${api}` } });
  if (code === 0) return stdout;
  // Its log, in JSON, comes before the reason.
  const reason = oneLine(stderr.replace(/^\{.*$/gm, ""));
  throw new SetupError(`Cannot ${goal}: ${reason || `etcdctl exited with ${code}`}`);
}

export function flagsToReach({ localServer }: Config): string[] {
  const { ca, client } = identityPaths(TLS_DIRECTORY);
  return [`--endpoints=${httpsUrl(localServer)}`, `--cacert=${ca}`, `--cert=${client.cert}`, `--key=${client.key}`];
}

/** Lends `work` a private directory that etcdctl, which is confined, can reach. */
export function withWorkspace<T>(host: Host, work: (directory: string) => Promise<T>): Promise<T> {
  return withScratchAt(host, WORKSPACE, work);
}
