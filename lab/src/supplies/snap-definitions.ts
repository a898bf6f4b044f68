import { join } from "node:path";
import type { KubernetesProgram } from "./kubernetes.ts";

/** The base that every application snap runs on, in place of Ubuntu's core22. */
export const BASE_SNAP = "lab-base";

export interface SnapDefinition {
  /** The content of meta/snap.yaml. */
  readonly metadata: {
    readonly name: string;
    readonly version: string;
    readonly summary: string;
    readonly confinement: "classic" | "strict";
    readonly type?: "os" | "base";
    readonly base?: string;
    readonly apps?: Record<string, { command: string; daemon?: "simple"; plugs?: string[] }>;
  };
  /** The host file for each path in the snap. */
  readonly files: Record<string, string>;
}

const CLASSIC: readonly KubernetesProgram[] = ["kubectl", "kubelet", "kube-proxy"];

export function kubernetesSnap(name: KubernetesProgram, version: string, bin: string, guest: string): SnapDefinition {
  const confinement = CLASSIC.includes(name) ? "classic" : "strict";
  const access = confinement === "strict" ? { plugs: ["home", "network", "network-bind"] } : {};
  const metadata = { name, version, summary: `Kubernetes' ${name}`, confinement, base: BASE_SNAP } as const;
  const apps = { [name]: { command: `bin/${name}`, ...access } };
  const files = { [`bin/${name}`]: join(bin, name) };
  if (name === "kubectl") return { metadata: { ...metadata, apps }, files };
  return {
    metadata: { ...metadata, apps: { ...apps, daemon: { command: "bin/daemon", daemon: "simple", ...access } } },
    files: {
      ...files,
      "bin/daemon": join(guest, "snaps/kubernetes-daemon"),
      "meta/hooks/configure": join(guest, "snaps/kubernetes-configure"),
    },
  };
}

/** The names of etcd's programs in their folder. */
interface EtcdPrograms {
  readonly server: string;
  readonly tools: readonly string[];
}

export function etcdSnap(version: string, { server, tools }: EtcdPrograms, bin: string, guest: string): SnapDefinition {
  return {
    metadata: {
      name: "etcd",
      version,
      summary: "A distributed key-value store",
      confinement: "strict",
      base: BASE_SNAP,
      apps: {
        etcd: { command: "bin/daemon", daemon: "simple", plugs: ["network-bind", "removable-media"] },
        ...Object.fromEntries(tools.map((tool) => [tool, { command: `bin/${tool}`, plugs: ["home", "network-bind"] }])),
      },
    },
    files: {
      "bin/etcd": join(bin, server),
      ...Object.fromEntries(tools.map((tool) => [`bin/${tool}`, join(bin, tool)])),
      "bin/daemon": join(guest, "snaps/etcd-daemon"),
    },
  };
}

export function addonsSnap(version: string, guest: string): SnapDefinition {
  return {
    metadata: {
      name: "cdk-addons",
      version,
      summary: "The lab's stand-in for Charmed Kubernetes' add-ons",
      confinement: "strict",
      base: BASE_SNAP,
      apps: { apply: { command: "bin/apply", plugs: ["home", "network"] } },
    },
    files: {
      "bin/apply": join(guest, "cdk-addons/apply"),
      "meta/hooks/configure": join(guest, "cdk-addons/configure"),
      ...Object.fromEntries(["dns.yaml", "metrics.yaml"].map((file) => [file, join(guest, "cdk-addons", file)])),
    },
  };
}

/** snapd installs no application until it has a `core`, and the application's base. */
export const FOUNDATION_SNAPS: readonly SnapDefinition[] = (
  [
    { name: "core", type: "os" },
    { name: BASE_SNAP, type: "base" },
  ] as const
).map((identity) => ({
  metadata: { ...identity, version: "1.0.0", summary: "A minimal runtime for the lab's snaps", confinement: "strict" },
  files: {},
}));
