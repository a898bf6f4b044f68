import { type Context, waiting } from "../juju/index.ts";
import { ensureDaemon } from "../machine/daemon.ts";
import { type FileSpec, PUBLIC } from "../machine/files.ts";
import type { Host } from "../machine/host.ts";
import { tryRequest } from "../machine/http.ts";
import { setSnapOption } from "../machine/snaps.ts";
import { alwaysRestart, invocationOf } from "../machine/systemd.ts";
import { toYaml } from "../machine/yaml.ts";
import { withCisFlags } from "./cis/flags.ts";
import { type Arguments, type Flags, mergeArguments, renderArguments, toArguments } from "./extra-args.ts";

/** One of Kubernetes' daemons, which comes as a snap of the same name. */
export interface Component {
  readonly name: string;
  readonly flags: Flags;
  /** The operator's. */
  readonly extraArgs: Arguments;
  readonly files: readonly FileSpec[];
  /** Files that it reads but another step writes. */
  readonly reads: readonly string[];
  isReady(): Promise<boolean>;
  /** Puts the restart of a daemon that is ready off, by throwing. */
  beforeRestart?(): Promise<void>;
}

export const unitOf = (component: string): string => `snap.${component}.daemon.service`;

export const argsFileOf = (component: string) => `/var/snap/${component}/current/args`;

/** The value that a daemon was last given for a flag, by this charm or a Python one. */
export function configuredFlag(host: Host, component: string, flag: string): string | undefined {
  return new RegExp(`--${flag}="([^"]*)"`).exec(host.files.read(argsFileOf(component)) ?? "")?.[1];
}

/** Runs the daemon on these settings, and stops the step until it is ready. */
export async function runComponent(context: Context, component: Component): Promise<void> {
  const { name, flags, extraArgs, files, reads, isReady, beforeRestart } = component;
  const { host } = context;
  const unit = unitOf(name);
  const own = toArguments(await withCisFlags(context, name, flags));
  const args = renderArguments(mergeArguments(own, extraArgs));
  const isUp = await ensureDaemon(host, {
    unit,
    files: [...files, alwaysRestart(unit)],
    reads: [...reads, argsFileOf(name)],
    settings: args,
    configure: () => setSnapOption(host, name, "args", args),
    undo: {
      note: () => host.files.read(argsFileOf(name))?.trim() || undefined,
      restore: (before) => setSnapOption(host, name, "args", before),
    },
    isReady: (afresh) => (afresh ? isReady() : untilRestart(context, unit, ["ready"], isReady)),
    beforeRestart,
  });
  if (!isUp) throw waiting(`Waiting for ${name} to be ready: see journalctl -u ${unit}`);
}

/** Like `model.recall`, for what holds only while a daemon keeps running. */
export function untilRestart<T>(
  { host, model }: Context,
  unit: string,
  inputs: readonly unknown[],
  observe: () => Promise<T>,
): Promise<T> {
  const invocation = invocationOf(host, unit);
  return invocation ? model.recall([unit, invocation, inputs], observe) : observe();
}

export function configFile(path: string, config: object): FileSpec {
  return { path, content: toYaml(config), mode: PUBLIC };
}

/** A readiness check that asks a health endpoint. */
export function answersOk(host: Host, url: string, ca?: string): () => Promise<boolean> {
  const request = { method: "GET", url, tls: ca ? { ca } : undefined, timeoutMs: 3000 } as const;
  return async () => (await tryRequest(host, request))?.status === 200;
}
