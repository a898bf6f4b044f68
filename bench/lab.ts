/** The lab, driven by its two commands as an operator would. */
import { controller } from "../lab/src/client/controller.ts";
import { allActive, settled, waitUntil } from "../lab/src/labctl/waiting.ts";
import { JUJU, LABCTL, resultsOf, runCommand } from "../lab/src/scripting.ts";

export const PATIENCE_SECONDS = 1800;

export const juju = (...args: string[]): Promise<string> => runCommand(JUJU, args);
export const labctl = (...args: string[]): Promise<string> => runCommand(LABCTL, args);
export const kubectl = (...args: string[]): Promise<string> => labctl("kubectl", ...args);

export const untilActive = (): Promise<void> => waitUntil(allActive, PATIENCE_SECONDS);
export const untilSettled = (): Promise<void> => waitUntil(settled, PATIENCE_SECONDS);

export const unitsOf = async (app: string) =>
  (await controller.snapshot()).units.filter(({ application }) => application === app);

/** Runs an action on these units at once, and resolves to the results of the first. */
export async function runAction(
  units: readonly string[],
  action: string,
  ...params: string[]
): Promise<Record<string, string>> {
  return resultsOf(
    action,
    await juju("run", "--format=json", `--wait=${PATIENCE_SECONDS}s`, ...units, action, ...params),
  );
}
