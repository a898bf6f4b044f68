import { parse } from "yaml";
import { cached } from "../simulation/shortcuts/cached.ts";

/** The simulation reads the same few files all the time. */
const parseOnce = cached(parse);

export function readYaml(host, path) {
  const text = host.disk.read(path);
  return text === undefined ? undefined : parseOnce(text);
}

/** The flags that a Kubernetes snap's daemon starts with; undefined before it is configured. */
export function readFlags(host, snap) {
  const args = host.disk.read(`/var/snap/${snap}/current/args`);
  const flags = [...(args ?? "").matchAll(/--([\w-]+)="((?:[^"\\]|\\.)*)"/g)];
  return args && Object.fromEntries(flags.map(([, name, value]) => [name, value.replace(/\\(.)/g, "$1")]));
}

export function toAccess(kubeconfig) {
  const { cluster } = kubeconfig.clusters[0];
  return {
    url: cluster.server,
    ca: atob(cluster["certificate-authority-data"]),
    token: kubeconfig.users[0].user.token,
  };
}

export function readKubeconfig(host, path) {
  const kubeconfig = readYaml(host, path);
  return kubeconfig && toAccess(kubeconfig);
}

export const readSettings = (host, program) =>
  JSON.parse(host.disk.read(`/opt/charm-programs/${program}/settings.json`));

/** A daemon does not start on a key that it cannot read. */
export function readKey(host, path) {
  const key = host.disk.read(path);
  if (!key?.includes("PRIVATE KEY")) throw new Error(`Error: cannot load ${path}`);
  return key;
}
