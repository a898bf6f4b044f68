/** Brings up the benchmark's lab, or moves one that was kept onto new charms. */
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { build } from "esbuild";
import { deployBundle } from "../lab/src/client/bundle.ts";
import { readBundle } from "../lab/src/client/bundle-file.ts";
import type { Project } from "../lab/src/client/project.ts";
import type { StoredCharm } from "../lab/src/controller/unit-files.ts";
import { progress, showChanges } from "../lab/src/labctl/progress.ts";
import { up } from "../lab/src/labctl/up.ts";
import { settled, waitUntil } from "../lab/src/labctl/waiting.ts";
import { CHARMS, CONTROL_PLANE } from "../lab/src/names.ts";
import { provideProgram } from "../lab/src/supplies/c.ts";
import { CACHE_DIR } from "../lab/src/supplies/cache.ts";
import { layout } from "../src/pack/layout.ts";
import { archiveOf, digestOf, type UploadedCharm, upload } from "./charms.ts";
import { controller, fire, settle } from "./model.ts";

const DEPLOY_SECONDS = 1800;

export const project: Project = {
  root: layout.root,
  controllerProgram: join(CACHE_DIR, "bench-controller.cjs"),
};

export interface Peer {
  readonly charm: StoredCharm;
  readonly units: number;
}

/** Starts a lab with an empty model. Throws, having started nothing, if there is one already. */
export async function startLab(): Promise<void> {
  const stopwatch = await provideProgram(project.root, "bench/controller/stopwatch.c", progress);
  await build({
    entryPoints: [join(project.root, "bench/controller/main.ts")],
    outfile: project.controllerProgram,
    bundle: true,
    platform: "node",
    banner: { js: '"use strict";' },
    define: { STOPWATCH: JSON.stringify(stopwatch) },
    logLevel: "error",
  });
  await up(project, undefined, { empty: true, build: false, timeout: DEPLOY_SECONDS });
}

/** `archives` is the folder of packed charms. A peer takes the control plane's place. */
export async function deploy(archives: string, peer?: Peer): Promise<void> {
  const bundle = readBundle(join(project.root, "bench/bundle.yaml"));
  const controlPlane = bundle.applications[CONTROL_PLANE];
  if (peer && controlPlane) controlPlane.num_units = peer.units;
  const charms = CHARMS.map(async (name) => {
    const charm = name === CONTROL_PLANE && peer ? peer.charm : await upload(archiveOf(archives, name));
    return [name, charm] as const;
  });
  await deployBundle(project, bundle, new Map(await Promise.all(charms)));
  await waitUntil(settled, DEPLOY_SECONDS, showChanges());

  // What a unit still waits for, Juju's timer would have it look at again.
  for (const { id, status } of await settle()) if (status.status !== "active") await fire(id, "update-status");
}

/** Refreshes the applications whose archives have changed, and gives units in error another try. */
export async function refresh(archives: string): Promise<void> {
  await controller.scriptedUnits().catch(() => {
    throw new Error('There is no lab of the benchmark\'s to reuse. Start one with "--keep".');
  });
  await controller.stopMeasuring();
  const replaced: string[] = [];
  for (const name of CHARMS) {
    const { digest, folder } = (await controller.application(name)).charm as Partial<UploadedCharm>;
    if (!digest || !folder) throw new Error(`The lab's ${name} is a peer. Run "lab/labctl down" first.`);
    const archive = archiveOf(archives, name);
    if (digest === (await digestOf(archive))) continue;
    progress(`Refreshing ${name}`);
    await controller.refresh(name, await upload(archive), { forceUnits: true });
    replaced.push(folder);
  }
  for (const { id, failedHook } of await controller.unitsOnceIdle()) if (failedHook) await controller.resolved(id);
  await settle();
  for (const folder of replaced) await rm(folder, { recursive: true, force: true });
}
