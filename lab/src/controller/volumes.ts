import { cpSync, existsSync, mkdirSync, renameSync, truncateSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { StorageInstance } from "../../../src/testing/juju/index.ts";
import { type Machine, SHARED_DIR } from "../machines/index.ts";
import { GUEST_DIR } from "../machines/state.ts";
import { onHost } from "./agents.ts";
import { VOLUMES_DIR } from "./paths.ts";

const TOOLS = join(SHARED_DIR, "volume-tools");

const nameOf = (id: string) => id.replace("/", "-");
const inMachine = (id: string) => join(SHARED_DIR, "volumes", nameOf(id));
const atRest = (id: string) => join(VOLUMES_DIR, nameOf(id));

function move(from: string, to: string): void {
  mkdirSync(dirname(to), { recursive: true });
  renameSync(from, to);
}

/** Each storage instance is a folder of the host's, which moves from machine to machine. lab/guest/volumes mounts it. */
export class Volumes {
  readonly #tools: string;

  constructor(tools = join(GUEST_DIR, "volumes")) {
    this.#tools = tools;
  }

  /** The machine must be on. Resolves to the mount point, or to the file that stands in for a device. */
  async attach(machine: Machine, { id, kind, location, sizeMiB }: StorageInstance): Promise<string> {
    const folder = onHost(machine, inMachine(id));
    if (existsSync(atRest(id))) move(atRest(id), folder);
    mkdirSync(join(folder, "files"), { recursive: true });
    if (kind === "filesystem") {
      writeFileSync(join(folder, "location"), location);
    } else {
      writeFileSync(join(folder, "device"), "", { flag: "a" });
      truncateSync(join(folder, "device"), sizeMiB * 2 ** 20);
    }
    cpSync(this.#tools, onHost(machine, TOOLS), { recursive: true });
    await machine.run([join(TOOLS, "volume"), "attach", inMachine(id)]);
    return kind === "filesystem" ? location : join(inMachine(id), "device");
  }

  async detach(machine: Machine, id: string): Promise<void> {
    const folder = onHost(machine, inMachine(id));
    if (!existsSync(folder)) return;
    try {
      if (machine.isRunning()) await machine.run([join(TOOLS, "volume"), "detach", inMachine(id)]);
    } finally {
      // The machine may be about to go, with all that is on it.
      move(folder, atRest(id));
    }
  }

  destroy(id: string): Promise<void> {
    return rm(atRest(id), { recursive: true, force: true });
  }
}
