import { newProgram, runProgram } from "../client/command-line.ts";
import type { Project } from "../client/project.ts";
import { addConfigCommand } from "./config.ts";
import { addDebugLogCommand } from "./debug-log.ts";
import { addDeploymentCommands } from "./deployment.ts";
import { addRemovalCommands } from "./removal.ts";
import { addSecretCommands } from "./secrets.ts";
import { addStatusCommands } from "./status.ts";
import { addStorageCommands } from "./storage.ts";
import { addTaskCommands } from "./tasks.ts";

export function main(args: readonly string[], project: Project): Promise<void> {
  const program = newProgram("juju", "The part of Juju 3.6's command line that the lab supports.");
  addDeploymentCommands(program, project);
  addRemovalCommands(program);
  addConfigCommand(program);
  addSecretCommands(program);
  addStorageCommands(program);
  addTaskCommands(program);
  addStatusCommands(program);
  addDebugLogCommand(program);
  return runProgram(program, args);
}
