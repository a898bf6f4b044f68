import { join } from "node:path";
import { cached, digestOfFolder } from "../supplies/cache.ts";
import type { Progress, Supplies } from "../supplies/index.ts";
import { BASE_SNAP } from "../supplies/snap-definitions.ts";
import { runTool } from "../supplies/tools.ts";
import { createDisk } from "./disk.ts";
import { type LabRecord, machineDir } from "./state.ts";

/**
 * A layer in which snapd is seeded and has the core and base snaps. Only a running snapd can make that, at a cost of
 * several seconds, so one machine does it for all.
 */
export function provideSeededLayer(lab: LabRecord, supplies: Supplies, progress: Progress): Promise<string> {
  return cached({
    name: "seeded",
    inputs: [supplies.foundation, digestOfFolder(join(supplies.guest, "rootfs"))],
    async build(out) {
      progress("Seeding snapd");
      const machine = createDisk(lab, { name: "seed", hostname: "seed", addresses: ["10.77.0.2"] });
      await machine.powerOn();
      await machine.run(["snap", "wait", "system", "seed.loaded"]);
      for (const snap of ["core", BASE_SNAP]) await machine.run(["snap", "install", snap]);
      await machine.run(["systemctl", "stop", "snapd.socket", "snapd.service"]);
      await machine.powerOff();

      await runTool(["cp", "--archive", "--no-target-directory", join(machineDir(machine.name), "upper"), out]);
      await runTool(["rm", "-rf", "var/log", "var/tmp", "tmp"], out);
      await machine.destroy();
    },
  });
}
