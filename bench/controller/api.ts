import { setTimeout as sleep } from "node:timers/promises";
import { apiOf } from "../../lab/src/controller/api.ts";
import type { Cloud } from "../../lab/src/controller/cloud.ts";
import type { MeteredAgents } from "./metered-agents.ts";
import { nodeOf, type Stopwatch } from "./stopwatch.ts";

const POLL_MS = 25;

export type BenchApi = ReturnType<typeof benchApiOf>;

/** All that the lab's controller serves, so that `lab/juju` and `lab/labctl` work, and what the benchmark adds. */
export function benchApiOf(cloud: Cloud, agents: MeteredAgents, stopwatch: Stopwatch) {
  const { scripted, view } = cloud.engine;
  const machineOf = (unit: string) => cloud.runningMachine(view.unit(unit).machine);

  return {
    ...apiOf(cloud),
    scriptedUnits: scripted.ids.bind(scripted),
    addScripted: scripted.add.bind(scripted),
    writeScripted: scripted.write.bind(scripted),
    removeScripted: scripted.remove.bind(scripted),
    secrets: view.secrets.bind(view),
    relations: view.relations.bind(view),

    startMeasuring: () => agents.startMeasuring(),
    stopMeasuring: () => agents.stopMeasuring(),
    timeEmptyScript: (unit: string) => stopwatch.timeEmptyScript(machineOf(unit), unit),
    nodeVersion: async (unit: string) => (await machineOf(unit).run([nodeOf(unit), "--version"])).trim(),

    /** Waits here, since polling for snapshots of a large model would delay the answers to hook tools. */
    async unitsOnceIdle() {
      while (!cloud.isIdle()) await sleep(POLL_MS);
      const isScripted = new Set(scripted.ids());
      return view.units().filter(({ id }) => !isScripted.has(id));
    },
  };
}
