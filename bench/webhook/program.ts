import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { WebhookSettings } from "../../src/charms/kubernetes-control-plane/webhook/access.ts";
import { bundle } from "../../src/pack/bundle.ts";
import { layout } from "../../src/pack/layout.ts";

const ENTRY = join(layout.charms, "kubernetes-control-plane/programs/token-webhook.ts");
/** The unit of /proc's times, on every architecture that Node runs on. */
const TICKS_PER_SECOND = 100;

/** The webhook, bundled as the charm ships it, with all its threads on one core. */
export class Program {
  private constructor(private readonly child: ChildProcess) {}

  static async start(node: string[], core: number, settings: WebhookSettings, scratch: string): Promise<Program> {
    const [script, config] = [join(scratch, "token-webhook.cjs"), join(scratch, "settings.json")];
    await writeFile(script, (await bundle(ENTRY, { projectRoot: layout.root, forbidden: [] })).code);
    await writeFile(config, JSON.stringify(settings));
    const command = ["--cpu-list", `${core}`, ...node, script, config];
    // The environment is as bare as a service's, since NODE_OPTIONS and NODE_EXTRA_CA_CERTS change the figures.
    const child = spawn("taskset", command, {
      env: { PATH: process.env.PATH },
      stdio: ["ignore", "ignore", "inherit"],
    });
    await once(child, "spawn");
    return new Program(child);
  }

  get cpuSeconds(): number {
    const [user, system] = this.#read("stat").split(") ")[1]?.split(" ").slice(11) ?? [];
    return (Number(user) + Number(system)) / TICKS_PER_SECOND;
  }

  /** The most that has been resident since it started, pages of Node's own binary included. */
  get peakMib(): number {
    return Number(/VmHWM:\s*(\d+)/.exec(this.#read("status"))?.[1]) / 1024;
  }

  stop(): void {
    this.child.kill();
  }

  #read(file: string): string {
    return readFileSync(`/proc/${this.child.pid}/${file}`, "utf8");
  }
}
