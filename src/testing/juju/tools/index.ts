import { YAMLError } from "yaml";
import type { RunResult } from "../../../machine/host.ts";
import type { HookContext } from "../context.ts";
import type { ReadFile } from "../driver.ts";
import { JujuError, UsageError } from "../errors.ts";
import { actionTools } from "./action.ts";
import { formatter } from "./format.ts";
import { portTools } from "./port.ts";
import { relationTools } from "./relation.ts";
import { secretTools } from "./secret.ts";
import { storageTools } from "./storage.ts";
import { Call, type Tool } from "./tool.ts";
import { leaderSettingsTools, unitTools } from "./unit.ts";

const common = { ...actionTools, ...portTools, ...relationTools, ...secretTools, ...storageTools, ...unitTools };
const JUJU_4 = new Map(Object.entries(common));
const JUJU_3 = new Map(Object.entries({ ...common, ...leaderSettingsTools }));

/** The commands that a version of Juju puts on a hook's PATH. */
export function hookToolNames(version: string): string[] {
  return [...(version.startsWith("4.") ? JUJU_4 : JUJU_3).keys()];
}

export const isHookTool = (name: string): boolean => JUJU_3.has(name);

/** charmhelpers reads this to learn which flags there are. */
function usage(name: string, { switches = [], options = [], format }: Tool): string {
  const flags = [...switches, ...options, ...(format ? ["format"] : [])].sort();
  return `Usage: ${name} [options]\n\nOptions:\n${flags.map((flag) => `${flag.length > 1 ? "--" : "-"}${flag}\n`).join("")}`;
}

export function callTool(
  context: HookContext,
  name: string,
  argv: readonly string[],
  stdin: string,
  readFile: ReadFile,
): RunResult {
  const tool = (context.world.isJuju4 ? JUJU_4 : JUJU_3).get(name);
  if (!tool) return { code: 127, stdout: "", stderr: `${name}: command not found\n` };
  try {
    const call = new Call(tool, argv, stdin, readFile);
    if (call.has("help", "h")) return { code: 0, stdout: usage(name, tool), stderr: "" };
    const fault = context.world.toolFaults.get(`${context.unit.application.id} ${name}`);
    if (fault) throw new JujuError(fault);
    const format = tool.verbatim ? String : formatter(tool.format ? (call.option("format") ?? tool.format) : "smart");
    const value = tool.run(context, call);
    return { code: 0, stdout: value === undefined ? "" : format(value), stderr: "" };
  } catch (error) {
    if (!(error instanceof JujuError || error instanceof YAMLError)) throw error;
    return { code: error instanceof UsageError ? 2 : 1, stdout: "", stderr: `ERROR ${error.message}\n` };
  }
}
