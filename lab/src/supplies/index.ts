/** Everything that goes into machines, fetched and built on first use and cached in /var/cache/ck-lab. */
import { basename, join } from "node:path";
import { provideProgram } from "./c.ts";
import { renderCatalogue } from "./catalogue.ts";
import { provideGoPrograms } from "./go.ts";
import { GATEWAY_DIR, IMAGES_DIR } from "./image-names.ts";
import { provideGateway, provideImages } from "./images.ts";
import { provideAddonsSnap, provideEtcdSnap, provideKubernetesSnaps, provideSystemSnaps, type Shelf } from "./snaps.ts";
import { provideSystem } from "./system.ts";
import { findProgram, type Progress } from "./tools.ts";

export type { Progress } from "./tools.ts";

const DEFAULT_KUBERNETES = "1.34";

/** Beside Debian's, which is 3.4. */
const ETCD_SERIES = ["3.5", "3.6"];

export interface SupplyOptions {
  /** The folder that holds lab/guest. */
  readonly projectRoot: string;
  /** The minor versions that the snap store offers; the newest is also `latest`. By default, 1.34 alone. */
  readonly kubernetes?: readonly string[];
  /** Called only for work that is not cached. */
  readonly progress: Progress;
}

/** What `startLab` needs. Paths are the host's. */
export interface Supplies {
  readonly guest: string;
  readonly system: string;
  readonly kubectl: string;
  /** The compiled lab/fence. */
  readonly fence: string;
  /** The cached folders that every machine sees, read-only. */
  readonly folders: readonly { readonly source: string; readonly target: string }[];
  /** The snap store's table of releases. */
  readonly catalogue: string;
  /** Differs whenever the core and base snaps do. */
  readonly foundation: string;
}

export async function provideSupplies(options: SupplyOptions): Promise<Supplies> {
  const { projectRoot, kubernetes = [DEFAULT_KUBERNETES], progress } = options;
  const guest = join(projectRoot, "lab/guest");
  const minors = [...new Set(kubernetes)].sort((a, b) => b.localeCompare(a, "en", { numeric: true }));
  const [newest = DEFAULT_KUBERNETES, ...older] = minors;

  const [system, { etcds, addOns }] = await Promise.all([provideSystem(guest, progress), buildPrograms(options)]);
  const toolbox = { guest, root: system.root };
  const systemSnaps = await provideSystemSnaps(system, guest, progress);
  const newestSnaps = await provideKubernetesSnaps(newest, toolbox, progress);
  const shelves = [systemSnaps, newestSnaps, await provideAddonsSnap(newestSnaps, toolbox)];
  for (const minor of older) {
    const snaps = await provideKubernetesSnaps(minor, toolbox, progress);
    shelves.push(snaps, await provideAddonsSnap(snaps, toolbox));
  }

  for (const programs of etcds) shelves.push(await provideEtcdSnap(programs, toolbox));
  const images = await provideImages(system, addOns);

  return {
    guest,
    system: system.root,
    kubectl: join(newestSnaps.folder, "kubectl"),
    fence: await provideProgram(projectRoot, "lab/fence/fence.c", progress),
    folders: [
      { source: system.aptRepository, target: "/opt/lab/apt" },
      { source: images, target: IMAGES_DIR },
      ...(findProgram("micromamba", process.env.PATH) ? [{ source: await provideGateway(), target: GATEWAY_DIR }] : []),
      ...shelves.map((shelf) => ({ source: shelf.folder, target: placeInMachine(shelf) })),
    ],
    catalogue: renderCatalogue(
      shelves.flatMap((shelf) =>
        shelf.releases.map((release) => ({ ...release, file: join(placeInMachine(shelf), release.file) })),
      ),
    ),
    foundation: systemSnaps.folder,
  };
}

/** One after another, so that what they share is compiled once. */
async function buildPrograms({ projectRoot, progress }: SupplyOptions) {
  const etcds: string[] = [];
  for (const series of ETCD_SERIES) etcds.push(await provideGoPrograms(projectRoot, `etcd-${series}`, progress));
  return { etcds, addOns: await provideGoPrograms(projectRoot, "add-ons", progress) };
}

function placeInMachine(shelf: Shelf): string {
  return join("/opt/lab/store", basename(shelf.folder));
}
