import type { Context } from "../context.ts";
import { lastGoodOptions } from "../options.ts";
import { scrub } from "../redactor.ts";
import { configGet, statusGet } from "../tools/unit.ts";
import { type Advice, consult, type Fault, reconcile } from "./fault.ts";

/** The unit's own status, unless it is well or the faults account for it. */
export async function unexplainedStatus(context: Context, faults: readonly Fault[]): Promise<Fault | undefined> {
  const { status, message } = await statusGet(context.host);
  const unit = context.model.unit.name;
  if (status === "error") return { cause: `${unit} is in error: ${message}`, mend: `juju resolved ${unit}` };
  if (status !== "blocked" && status !== "waiting") return undefined;

  const fault = await faultOfStatus(context, message);
  // A unit waits for some fault to be put right, or else for its turn. It may be blocked for several reasons at once.
  const awaitsRepair = status === "waiting" && !/restart/.test(message);
  const explains = ({ cause, isMinor, explains }: Fault) =>
    cause === fault.cause || explains?.test(message) || (awaitsRepair && !isMinor);
  if (faults.some(explains)) return undefined;
  const isStale = await claimsMissingRelation(context, message);
  if (isStale) return { cause: `The status "${fault.cause}" is out of date`, mend: reconcile(unit) };
  return { ...fault, cause: `${unit} is ${status}: ${fault.cause}` };
}

async function claimsMissingRelation({ model, relations }: Context, message: string): Promise<boolean> {
  const [, endpoint] = /^Missing (\S+) relation/.exec(message) ?? [];
  return !!endpoint && endpoint in relations && (await model.relations(endpoint)).length > 0;
}

/** A status often ends in its own cure, or else names an option or a unit. */
export async function faultOfStatus(context: Context, message: string): Promise<Fault> {
  const self = context.model.unit.name;
  const [, cause, mend] = /^(.*): (juju .*)$/.exec(message) ?? [];
  if (cause && mend) return { cause, mend };
  const [, symptom, local] = /^(.*): on this unit, run (.*)$/.exec(message) ?? [];
  if (symptom) return { cause: symptom, mend: `juju exec --unit ${self} -- ${local}` };
  const [, other] = /(?:after|since) ([a-z][a-z0-9-]*\/\d+)/.exec(message) ?? [];
  const look = other ? consult(other) : `juju debug-log --include ${self} --replay`;
  return { cause: message, ...((await adviceOnOption(context, message)) ?? { look }) };
}

/** Never a reset that would lose a value which is in force. */
async function adviceOnOption({ host, model }: Context, message: string): Promise<Advice | undefined> {
  const [, refused] = /^Invalid option ([\w-]+):/.exec(message) ?? [];
  const [, flag] = /failed on the new settings.*?--([\w-]+)/.exec(message) ?? [];
  if (!refused && !flag) return undefined;
  const current = await configGet(host);
  const command = `juju config ${model.app.name}`;

  if (refused) {
    const good = lastGoodOptions(host, model).read()?.[refused];
    if (good === undefined) return { mend: `${command} --reset ${refused}` };
    const setting = `${refused}='${good}'`;
    const canShow = good !== current[refused] && /^[^'@\n]{0,200}$/.test(`${good}`) && scrub(setting) === setting;
    return canShow && !/ {2}/.test(setting) ? { mend: `${command} ${setting}` } : { look: `${command} ${refused}` };
  }
  const setsFlag = new RegExp(`(^|\\s)(--)?${flag}(=|\\s|$)`);
  const [name, value] = Object.entries(current).find(([, value]) => setsFlag.test(`${value}`)) ?? [];
  if (!name) return undefined;
  return /\s/.test(`${value}`.trim()) ? { look: `${command} ${name}` } : { mend: `${command} --reset ${name}` };
}
