import type { Command } from "commander";
import type { CharmDescription } from "../../../src/juju/description.ts";
import { deployBundle } from "../client/bundle.ts";
import { readBundle } from "../client/bundle-file.ts";
import { commaSeparated, repeated, wholeNumber } from "../client/command-line.ts";
import { controller } from "../client/controller.ts";
import type { Project } from "../client/project.ts";
import { requireNewResources } from "../client/resources.ts";
import { localPath, locateCharm, uploadCharm, uploadResource, uploadResources } from "../client/uploads.ts";
import { pair, settingsFromFlags } from "./arguments.ts";
import { modelCommand } from "./command.ts";
import { storageDirectives } from "./storage.ts";

interface PlacementFlags {
  readonly numUnits?: number;
  readonly to?: string[];
  readonly attachStorage?: string[];
}

interface DeployFlags extends PlacementFlags, CharmFlags {
  readonly storage?: string[];
}

interface CharmFlags {
  readonly config?: string[];
  readonly resource?: string[];
}

function withPlacement(command: Command): Command {
  return command
    .option("-n, --num-units <count>", "how many units", wholeNumber)
    .option("--to <machines>", "existing machines for the first units", commaSeparated)
    .option("--attach-storage <storage>", "detached storage for the one new unit", commaSeparated);
}

function withCharmSettings(command: Command): Command {
  return command
    .option("--config <setting>", "key=value, key=@file or a YAML file", repeated)
    .option("--resource <name=file>", "a resource to upload", repeated);
}

function placement({ numUnits = 1, to = [], attachStorage = [] }: PlacementFlags) {
  if (numUnits === 0) throw new Error("--num-units must be a positive integer");
  const directive = to.find((machine) => !/^\d+$/.test(machine));
  if (directive !== undefined) throw new Error(`the lab does not support the placement "${directive}": name a machine`);
  return { units: numUnits, to, attachStorage };
}

async function charmSettings(application: string, charm: CharmDescription, { config = [], resource = [] }: CharmFlags) {
  return {
    config: settingsFromFlags(config, application),
    resources: await uploadResources(charm, Object.fromEntries(resource.map(pair))),
  };
}

async function deploy(project: Project, source: string, alias: string | undefined, flags: DeployFlags) {
  if (/\.ya?ml$/.test(source)) {
    if (alias ?? flags.numUnits ?? flags.to ?? flags.config ?? flags.resource ?? flags.storage ?? flags.attachStorage) {
      throw new Error(
        "a name, -n, --to, --config, --resource and storage flags are not supported when deploying a bundle",
      );
    }
    await deployBundle(project, readBundle(localPath(source)));
    return console.error("Deploy of bundle completed.");
  }
  const units = placement(flags);
  // With no lab, an upload would leave files that pass for the remains of one.
  await controller.snapshot();
  const charm = await uploadCharm(await locateCharm(project, source));
  const name = alias ?? charm.metadata.name;
  const isPlaced = !charm.metadata.subordinate || units.units > 1 || units.to.length > 0;
  const storage = storageDirectives(flags.storage ?? []);
  await controller.deploy(charm, {
    name,
    storage,
    ...(isPlaced && units),
    ...(await charmSettings(name, charm, flags)),
  });
  console.error(`Deployed "${name}" from local charm "${charm.metadata.name}", revision 0`);
}

async function refresh(application: string, flags: CharmFlags & { path: string; forceUnits?: boolean }) {
  const { revision, charm: deployed } = await controller.application(application);
  const charm = await uploadCharm(localPath(flags.path));
  const settings = await charmSettings(application, charm, flags);
  requireNewResources(deployed, charm, Object.keys(settings.resources));
  await controller.refresh(application, charm, { ...settings, forceUnits: flags.forceUnits });
  console.error(`Added local charm "${charm.metadata.name}", revision ${revision + 1}, to the model`);
}

export function addDeploymentCommands(program: Command, project: Project): void {
  withPlacement(withCharmSettings(modelCommand(program, "deploy <charm> [name]", "Deploy a .charm file or a bundle")))
    .option("--storage <directive>", "what each unit gets, such as data=10G", repeated)
    .action((source, alias, flags) => deploy(project, source, alias, flags));

  withPlacement(modelCommand(program, "add-unit <application>", "Add units")).action(async (application, flags) => {
    await controller.addUnits(application, placement(flags));
  });

  withCharmSettings(modelCommand(program, "refresh <application>", "Change an application's charm"))
    .requiredOption("--path <file>", "the .charm file")
    .option("--force-units", "refresh units that are in error too")
    .option("--force", "has no effect: the lab does not check LXD profiles")
    .option("--force-base", "has no effect: the lab does not check bases")
    .action(refresh);

  modelCommand(program, "attach-resource <application> <name=file>", "Upload a resource").action(
    async (application, resource) => {
      const [name, file] = pair(resource);
      const { charm } = await controller.application(application);
      await controller.attachResource(application, name, await uploadResource(charm, name, file));
    },
  );

  modelCommand(program, "expose <application>", "Mark an application as exposed: the lab has no firewall").action(
    (application) => controller.setExposed(application, true),
  );

  modelCommand(program, "unexpose <application>", "Take that mark away").action((application) =>
    controller.setExposed(application, false),
  );

  modelCommand(program, "integrate <endpoint> <other>", "Relate two applications")
    .alias("relate")
    .action(async (first, second) => {
      await controller.integrate(first, second);
    });
}
