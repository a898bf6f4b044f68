import { join } from "node:path";
import { runTool } from "../supplies/tools.ts";

/** The checkout that a command was started from. */
export interface Project {
  readonly root: string;
  /** The controller's bundle. */
  readonly controllerProgram: string;
}

/** Runs a command in the checkout as its owner, and with this Node rather than the first on the system's PATH. */
export function runAsOwner({ root }: Project, argv: readonly string[]): Promise<string> {
  return runTool([join(root, "lab/src/as-owner.sh"), "env", `PATH=${process.env.PATH}`, ...argv]);
}
