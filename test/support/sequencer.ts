import { BaseSequencer } from "vitest/node";

const isSimulation = ({ moduleId }) => moduleId.endsWith("/simulation.test.ts");

/** The simulation takes as long as all other files together, and vitest, which goes by size, would start it last. */
export class SimulationFirst extends BaseSequencer {
  async sort(files) {
    return (await super.sort(files)).sort((a, b) => isSimulation(b) - isSimulation(a));
  }
}
