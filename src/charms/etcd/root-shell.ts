import { ensureFile, PUBLIC } from "../../machine/files.ts";
import { identityPaths } from "../../pki/store.ts";
import type { Etcd } from "./declarations.ts";
import { TLS_DIRECTORY } from "./paths.ts";

const ROOT_ALIASES = "/root/.bash_aliases";

/** Lets root run `etcd.etcdctl` without flags for TLS. A file that is there is the operator's. */
export function equipRoot({ host }: Etcd): void {
  if (host.files.stat(ROOT_ALIASES)) return;
  const { ca, client } = identityPaths(TLS_DIRECTORY);
  const content = `export ETCDCTL_CACERT=${ca} ETCDCTL_CERT=${client.cert} ETCDCTL_KEY=${client.key}\n`;
  ensureFile(host.files, { path: ROOT_ALIASES, content, mode: PUBLIC });
}
