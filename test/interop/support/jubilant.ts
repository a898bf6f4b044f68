import { join } from "node:path";
import { execa } from "execa";
import { JUJU, OFFLINE_ENV } from "../../../lab/src/scripting.ts";
import { layout } from "../../../src/pack/layout.ts";
import { pythonPackages } from "./supplies.ts";

let packages: Promise<string> | undefined;

/** Calls a method of `jubilant.Juju` that drives lab/juju. What it raises is thrown, beginning with its class. */
export async function jubilant(method: string, args: unknown[] = [], keywords = {}) {
  packages ??= pythonPackages("jubilant");
  const script = join(layout.root, "test/interop/support/call_jubilant.py");
  const call = [JUJU, method, JSON.stringify(args), JSON.stringify(keywords)];
  const env = { PYTHONPATH: await packages, ...OFFLINE_ENV };
  const { returned, raised } = JSON.parse((await execa("python3", ["-B", script, ...call], { env })).stdout);
  if (raised) throw new Error(raised);
  return returned;
}

/** Jubilant's `wait`, until all is active and idle. It polls slowly, since each poll takes CPU from the hooks. */
export const waitWithJubilant = () => jubilant("wait", [], { delay: 3, successes: 1, timeout: 540 });
