import { type Context, type Service, type ServiceSpec, type Settings, service } from "../juju/index.ts";
import { isSetUp } from "../machine/daemon.ts";
import { type FileSpec, PRIVATE } from "../machine/files.ts";
import type { Host } from "../machine/host.ts";
import { type Mapping, parseMapping } from "../machine/mapping.ts";
import { setSnapOption } from "../machine/snaps.ts";
import { alwaysRestart, unitPath } from "../machine/systemd.ts";
import { toYaml } from "../machine/yaml.ts";
import { isWildcard, LOOPBACK, readAddress } from "../net/address.ts";
import { isPort, type Server } from "../net/url.ts";
import { withCisFlags } from "./cis-flags.ts";
import { argsFileOf, DAEMONS } from "./paths.ts";
import { type Arguments, type Flags, mergeArguments, renderArguments, toArguments, valueIn } from "./settings/extra.ts";
import { type FilesContext, filesFor } from "./settings/files.ts";
import { checkFlags, type Limits } from "./settings/limits.ts";

export interface ComponentSettings extends Pick<Settings, "files" | "reads" | "probe" | "beforeRestart" | "restart"> {
  readonly flags: Flags;
  /** The operator's. */
  readonly extraArgs: Arguments;
  readonly limits: Limits;
  /** For each flag of the operator's, those of the charm's that Kubernetes refuses beside it. */
  readonly excludes?: Readonly<Record<string, readonly string[]>>;
}

type ComponentSpec<C> = Pick<ServiceSpec<C>, "name" | "turns" | "gate" | "dataEpoch"> & {
  /** The one that holds the operator's flags. */
  readonly option: string;
  settings(context: C): Promise<ComponentSettings>;
};

export const unitOf = (component: string): string => `snap.${component}.daemon.service`;

export const KUBELET = unitOf("kubelet");
export const KUBELET_UNIT_FILE = unitPath(KUBELET);

/** snapd and the snaps write these for all to read, anew at each refresh. The CIS benchmark wants them root's alone. */
export function restrictSnapFiles({ host: { files } }: Context): void {
  for (const path of [...DAEMONS.map(argsFileOf), KUBELET_UNIT_FILE])
    if ((files.stat(path)?.mode ?? PRIVATE) !== PRIVATE) files.chmod(path, PRIVATE);
}

/** The flags that a daemon was last given, by this charm or a Python one. */
export function configuredArguments(host: Host, component: string): Arguments {
  const flags = (host.files.read(argsFileOf(component)) ?? "").matchAll(/--([\w.-]+)="((?:[^"\\]|\\.)*)"/gs);
  return [...flags].map(([, name = "", value = ""]) => [name, value.replace(/\\(["$`\\])/g, "$1")]);
}

export const configuredFlag = (host: Host, component: string, flag: string): string | undefined =>
  valueIn(configuredArguments(host, component), flag);

/** One of Kubernetes' daemons, which comes as a snap of the same name. */
export function component<C extends Context & FilesContext>(spec: ComponentSpec<C>): Service<C> {
  const { name } = spec;
  const unit = unitOf(name);
  async function settings(context: C): Promise<Settings> {
    const { host } = context;
    const { flags, extraArgs, limits, excludes = {}, files, reads = [], ...rest } = await spec.settings(context);
    const own = toArguments(await withCisFlags(context, name, flags));
    checkFlags(spec.option, limits, extraArgs, own);
    const excluded = Object.entries(excludes).flatMap(([flag, rivals]) => (valueIn(extraArgs, flag) ? rivals : []));
    const args = renderArguments(
      mergeArguments(
        own.filter(([flag]) => !excluded.includes(flag)),
        extraArgs,
      ),
    );
    const named = filesFor(context, name, [args, ...files.map(({ content }) => content)].join("\n"));
    return {
      ...rest,
      files: [...files, ...named, alwaysRestart(unit)],
      reads: [...reads, argsFileOf(name)],
      settings: args,
      configure: () => setSnapOption(host, name, "args", args),
      undo: {
        note: () => host.files.read(argsFileOf(name))?.trim() || undefined,
        restore: (before) => setSnapOption(host, name, "args", before),
      },
    };
  }
  return service({ ...spec, unit, settings });
}

export function configFile(path: string, config: object): FileSpec {
  return { path, content: toYaml(config), mode: PRIVATE };
}

/** A damaged file counts as empty, since it is about to be written again. */
export function configOnDisk({ files }: Host, path: string): Mapping {
  try {
    return parseMapping(files.read(path) ?? "", "");
  } catch {
    return {};
  }
}

/** Where this machine reaches a daemon that binds to these. With a port of 0 it serves nothing. */
export function reachedAt(bound: string | undefined, port: unknown): Server | undefined {
  const address = !bound || isWildcard(bound) ? LOOPBACK : readAddress(bound);
  return address && isPort(Number(port)) ? { address, port: Number(port) } : undefined;
}

/** Whether any charm has ever started it here. It may be running on flags whose file has since been lost. */
export const isConfigured = (host: Host, component: string): boolean =>
  isSetUp(host, unitOf(component)) || !!host.files.read(argsFileOf(component))?.trim();

export const hasApiServer = (host: Host): boolean =>
  isSetUp(host, unitOf("kube-apiserver")) || !!configuredFlag(host, "kube-apiserver", "etcd-servers");
