import { existsSync, mkdirSync, rmSync, symlinkSync } from "node:fs";
import { copyFile, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { CharmDescription } from "../../../src/juju/description.ts";
import { runTool } from "../supplies/tools.ts";

/** A charm, and where on the host its archive was unpacked. */
export interface StoredCharm extends CharmDescription {
  readonly folder: string;
  /** Its files and links, from its root. */
  readonly paths: readonly string[];
}

export const unitTag = (unit: string): string => `unit-${unit.replace("/", "-")}`;

/** What Juju keeps for one unit under a machine's /var/lib/juju, seen from the host. */
export class UnitFiles {
  readonly charmDir: string;
  readonly #toolsDir: string;
  #installed: StoredCharm | undefined;

  constructor(jujuDir: string, unit: string) {
    this.charmDir = join(jujuDir, "agents", unitTag(unit), "charm");
    this.#toolsDir = join(jujuDir, "tools", unitTag(unit));
  }

  async provideTools(client: string, names: readonly string[]): Promise<void> {
    if (existsSync(this.#toolsDir)) return;
    mkdirSync(this.#toolsDir, { recursive: true });
    await copyFile(client, join(this.#toolsDir, "jujuc"));
    for (const name of names) symlinkSync("jujuc", join(this.#toolsDir, name));
  }

  /**
   * As Juju does: in place, deleting what only the old archive listed. charmcraft lists no folders, so they stay, with
   * whatever the old charm made in them.
   */
  async provideCharm(charm: StoredCharm): Promise<void> {
    if (this.#installed === charm) return;
    // The new paths go too, since the old charm may have a folder where this one has a file.
    for (const path of this.#installed ? [...this.#installed.paths, ...charm.paths] : []) {
      await rm(join(this.charmDir, path), { recursive: true, force: true });
    }

    mkdirSync(this.charmDir, { recursive: true });
    const copy = ["cp", "-RT", "--preserve=mode", "--reflink=auto", "--remove-destination"];
    await runTool([...copy, charm.folder, this.charmDir]);
    this.#installed = charm;
  }

  remove(): void {
    for (const folder of [dirname(this.charmDir), this.#toolsDir]) rmSync(folder, { recursive: true, force: true });
  }
}
