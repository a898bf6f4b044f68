/** The running lab, as scenarios act on it. */
import { CONTROLLER_LOG, CONTROLLER_SOCKET } from "../lab/src/controller/paths.ts";
import { remote } from "../lab/src/controller/rpc.ts";
import { describeUnit } from "../lab/src/labctl/waiting.ts";
import type { UnitView } from "../src/testing/juju/index.ts";
import type { BenchApi } from "./controller/api.ts";
import type { MeasuredHook } from "./controller/metered-agents.ts";

const LOG_LINES = 15;

export const controller = remote<BenchApi>(
  CONTROLLER_SOCKET,
  () => `The lab's controller does not answer. If it was running, ${CONTROLLER_LOG} may say why.`,
);

export const leaderOf = async (application: string): Promise<string> =>
  (await controller.unit(`${application}/leader`)).id;

async function failureOf(unit: string, summary: string): Promise<Error> {
  const log = (await controller.logs(0)).entries.filter((entry) => entry.unit === unit).slice(-LOG_LINES);
  return new Error([summary, ...log.map(({ message }) => `  ${message}`)].join("\n"));
}

/** Waits until no hook is pending, and returns the units that are not scripted. Throws if one is in error. */
export async function settle(): Promise<UnitView[]> {
  const units = await controller.unitsOnceIdle();
  const failed = units.find(({ failedHook }) => failedHook);
  if (failed) throw await failureOf(failed.id, describeUnit(failed));
  return units;
}

export async function fire(unit: string, hook: string): Promise<void> {
  const { status, message } = await controller.fire(unit, hook, Number.POSITIVE_INFINITY);
  if (status !== "completed") throw await failureOf(unit, `${hook} failed on ${unit}: ${message}`);
}

/** Every hook, on any unit, from when `act` begins until the model has settled again. */
export async function hooksDuring(act: () => Promise<unknown>): Promise<MeasuredHook[]> {
  await controller.startMeasuring();
  try {
    await act();
    await settle();
  } catch (error) {
    await controller.stopMeasuring().catch(() => {});
    throw error;
  }
  const hooks = await controller.stopMeasuring();
  const failed = hooks.find(({ exit }) => exit !== 0);
  if (failed) throw await failureOf(failed.unit, `${failed.hook} exited ${failed.exit} on ${failed.unit}`);
  return hooks;
}
