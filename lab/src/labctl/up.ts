import { existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { deployBundle } from "../client/bundle.ts";
import { type Bundle, readBundle } from "../client/bundle-file.ts";
import { controller } from "../client/controller.ts";
import { type Project, runAsOwner } from "../client/project.ts";
import { isLocal } from "../client/uploads.ts";
import { CONTROLLER_LOG, CONTROLLER_SOCKET } from "../controller/paths.ts";
import { checkHost, down, findLab, STATE_DIR, startDaemon, startLab } from "../machines/index.ts";
import { CONTROL_PLANE } from "../names.ts";
import { provideHookTool } from "../supplies/c.ts";
import { provideSupplies } from "../supplies/index.ts";
import { kubectl } from "./kubectl.ts";
import { progress, showChanges } from "./progress.ts";
import { allActive, waitUntil } from "./waiting.ts";

export interface UpFlags {
  readonly empty?: boolean;
  readonly ipv6?: boolean;
  readonly build: boolean;
  readonly kubernetes?: string[];
  readonly timeout: number;
}

/** Packs the bundle's charms that live in dist/. */
async function pack(project: Project, { applications, folder }: Bundle): Promise<void> {
  const archives = Object.values(applications).flatMap(({ charm }) => (isLocal(charm) ? resolve(folder, charm) : []));
  const names = [...new Set(archives)]
    .filter((archive) => dirname(archive) === join(project.root, "dist"))
    .map((archive) => basename(archive, ".charm"))
    .filter((name) => existsSync(join(project.root, "src/charms", name)));
  if (names.length === 0) return;
  progress(`Packing ${names.join(", ")}`);
  await runAsOwner(project, ["./build.sh", ...names]);
}

async function startController(project: Project, { ipv6, kubernetes }: UpFlags): Promise<void> {
  const supplies = await provideSupplies({ projectRoot: project.root, kubernetes, progress });
  const hookTool = await provideHookTool(project.root, progress);
  progress("Starting the controller");
  await startLab(supplies, progress);
  await startDaemon({
    description: "the controller",
    group: "host",
    argv: [process.execPath, project.controllerProgram, ipv6 ? "ipv6" : "ipv4", hookTool],
    log: CONTROLLER_LOG,
    isReady: () => existsSync(CONTROLLER_SOCKET),
  }).catch(async (error: unknown) => {
    await down();
    throw error;
  });
}

/** A unit is active once its Node is registered, which can be a moment before that is Ready. */
async function awaitNodes(seconds: number): Promise<void> {
  const { applications } = await controller.snapshot();
  if (!applications.some(({ charm, units }) => charm.metadata.name === CONTROL_PLANE && units.length > 0)) return;
  const code = await kubectl(["wait", "nodes", "--all", "--for=condition=Ready", `--timeout=${seconds}s`]);
  if (code !== 0) throw new Error("Every unit is active, but not every node is Ready.");
}

/** If a deployment fails, the lab stays up to be looked at. */
export async function up(project: Project, bundleFile: string | undefined, flags: UpFlags): Promise<void> {
  if (flags.empty && bundleFile) throw new Error("Give a bundle or --empty, not both.");
  await checkHost();
  if (findLab()) throw new Error('A lab is already up. Run "labctl down" first.');
  const bundle = flags.empty ? undefined : readBundle(bundleFile ?? join(project.root, "bundles/core.yaml"));
  if (existsSync(STATE_DIR)) throw new Error('The remains of a lab are in the way. Run "labctl down" first.');

  if (bundle && flags.build) await pack(project, bundle);
  await startController(project, flags);
  if (!bundle) return progress("The lab is up, with an empty model");

  progress(`Deploying ${Object.keys(bundle.applications).join(", ")}`);
  await deployBundle(project, bundle);
  await waitUntil(allActive, flags.timeout, showChanges());
  await awaitNodes(flags.timeout);
  progress('Every unit is active. Try "lab/juju status" and "lab/labctl kubectl get nodes".');
}
