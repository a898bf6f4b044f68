import { parse } from "yaml";
import { cached } from "./cached.ts";

/** The simulation reads the same few files all the time. */
const parseOnce = cached(parse);
const parseFlags = cached((args) => {
  const flags = [...args.matchAll(/--([\w-]+)="((?:[^"\\]|\\.)*)"/g)];
  return Object.fromEntries(flags.map(([, name, value]) => [name, value.replace(/\\(.)/g, "$1")]));
});

export function readYaml(host, path) {
  const text = host.disk.read(path);
  return text === undefined ? undefined : parseOnce(text);
}

/** The flags that a Kubernetes snap's daemon starts with; undefined before it is configured. */
export function readFlags(host, snap) {
  const args = host.disk.read(`/var/snap/${snap}/current/args`);
  return args && parseFlags(args);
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

/** A listener that serves whatever pair is in these files at the time. */
export function following(host, files, handle) {
  readKey(host, files.key);
  return {
    handle,
    get pair() {
      return { cert: host.disk.read(files.cert), key: host.disk.read(files.key) };
    },
  };
}

export function refuseUnknownFlag(flags) {
  const unknown = Object.keys(flags).find((flag) => flag.startsWith("no-such-"));
  if (unknown) throw new Error(`Error: unknown flag: --${unknown}`);
}
