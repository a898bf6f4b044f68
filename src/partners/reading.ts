/** How the fake daemons read the files that the charms write for them. */
import { parse } from "yaml";
import type { KeyPair } from "../pki/certificate.ts";
import type { FakeHost } from "../testing/index.ts";
import { cached } from "./cached.ts";
import type { Handler, Listener } from "./network.ts";
import { required } from "./required.ts";

export type Flags = Readonly<Record<string, string | undefined>>;

/** What a kubeconfig holds. */
export interface Access {
  /** The API server, or the balancer in front of it. */
  readonly url: string;
  /** The roots to trust, as PEM. */
  readonly ca: string;
  /** The bearer token. */
  readonly token: string;
}

interface Kubeconfig {
  readonly clusters: readonly [{ readonly cluster: Record<"server" | "certificate-authority-data", string> }];
  readonly users: readonly [{ readonly user: { readonly token: string } }];
}

/** The simulation reads the same few files all the time. */
const parseOnce = cached((text: string): unknown => parse(text));
const parseFlags = cached((args: string): Flags => {
  const flags = [...args.matchAll(/--([\w-]+)="((?:[^"\\]|\\.)*)"/g)];
  return Object.fromEntries(flags.map(([, name = "", value = ""]) => [name, value.replace(/\\(.)/g, "$1")]));
});

/** The content is taken on trust, since a charm wrote it. */
export function readYaml<Content>(host: FakeHost, path: string): Content | undefined {
  const text = host.disk.read(path);
  return text === undefined ? undefined : (parseOnce(text) as Content);
}

/** The flags that a Kubernetes snap's daemon starts with; undefined before it is configured. */
export function readFlags(host: FakeHost, snap: string): Flags | undefined {
  const args = host.disk.read(`/var/snap/${snap}/current/args`);
  return args ? parseFlags(args) : undefined;
}

export const requiredFlag = (flags: Flags, name: string): string => required(flags[name], `flag --${name}`);

export function toAccess(kubeconfig: Kubeconfig): Access {
  const { cluster } = kubeconfig.clusters[0];
  return {
    url: cluster.server,
    ca: atob(cluster["certificate-authority-data"]),
    token: kubeconfig.users[0].user.token,
  };
}

export function readKubeconfig(host: FakeHost, path: string): Access | undefined {
  const kubeconfig = readYaml<Kubeconfig>(host, path);
  return kubeconfig && toAccess(kubeconfig);
}

export const readSettings = <Settings>(host: FakeHost, program: string): Settings =>
  JSON.parse(required(host.disk.read(`/opt/charm-programs/${program}/settings.json`), `settings file of ${program}`));

/** A daemon does not start on a key that it cannot read. */
export function readKey(host: FakeHost, path: string): string {
  const key = host.disk.read(path);
  if (!key?.includes("PRIVATE KEY")) throw new Error(`Error: cannot load ${path}`);
  return key;
}

/** A listener that serves whatever pair is in these files at the time. */
export function following(host: FakeHost, files: KeyPair, handle: Handler): Listener {
  readKey(host, files.key);
  return {
    handle,
    get pair() {
      return { cert: host.disk.read(files.cert), key: host.disk.read(files.key) };
    },
  };
}

export function refuseUnknownFlag(flags: Flags): void {
  const unknown = Object.keys(flags).find((flag) => flag.startsWith("no-such-"));
  if (unknown) throw new Error(`Error: unknown flag: --${unknown}`);
}
