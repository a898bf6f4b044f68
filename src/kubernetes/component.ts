import { type Context, waiting } from "../juju/index.ts";
import { ensureDaemon } from "../machine/daemon.ts";
import { type FileSpec, PUBLIC } from "../machine/files.ts";
import { type Host, UnreachableError } from "../machine/host.ts";
import { setSnapOption } from "../machine/snaps.ts";
import { alwaysRestart, invocationOf } from "../machine/systemd.ts";
import { toYaml } from "../machine/yaml.ts";

/** A list is joined by commas, and a flag that is undefined is left out. */
export type Flags = Readonly<Record<string, string | number | boolean | readonly string[] | undefined>>;

/** One of Kubernetes' daemons, which comes as a snap of the same name. */
export interface Component {
  readonly name: string;
  readonly flags: Flags;
  readonly files: readonly FileSpec[];
  /** Files that it reads but another step writes. */
  readonly reads: readonly string[];
  isReady(): Promise<boolean>;
}

export const unitOf = (component: string): string => `snap.${component}.daemon.service`;

/** Runs the daemon on these settings, and stops the step until it is ready. */
export async function runComponent(context: Context, { name, flags, files, reads, isReady }: Component): Promise<void> {
  const { host } = context;
  const unit = unitOf(name);
  const args = renderFlags(flags);
  const isUp = await ensureDaemon(host, {
    unit,
    files: [...files, alwaysRestart(unit)],
    reads: [...reads, `/var/snap/${name}/current/args`],
    settings: args,
    configure: () => setSnapOption(host, name, "args", args),
    isReady: () => untilRestart(context, unit, ["ready"], isReady),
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

/** The snap's launcher hands this to bash, so whatever is special inside double quotes is escaped. */
export function renderFlags(flags: Flags): string {
  return Object.entries(flags)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => `--${name}="${String(value).replace(/["$`\\]/g, "\\$&")}"`)
    .sort()
    .join(" ");
}

export function configFile(path: string, config: object): FileSpec {
  return { path, content: toYaml(config), mode: PUBLIC };
}

/** A readiness check that asks a health endpoint. */
export function answersOk(host: Host, url: string, ca?: string): () => Promise<boolean> {
  return async () => {
    try {
      return (await host.request({ method: "GET", url, tls: ca ? { ca } : undefined, timeoutMs: 3000 })).status === 200;
    } catch (error) {
      if (error instanceof UnreachableError) return false;
      throw error;
    }
  };
}
