import type { StoredCharm } from "../controller/unit-files.ts";
import type { Bundle } from "./bundle-file.ts";
import { controller } from "./controller.ts";
import type { Project } from "./project.ts";
import { locateCharm, uploadCharm, uploadResources } from "./uploads.ts";

/**
 * Everything is read and uploaded first, so that a missing file leaves the model as it was. `overrides` holds the
 * charms to use in place of the bundle's, by application.
 */
export async function deployBundle(
  project: Project,
  bundle: Bundle,
  overrides: ReadonlyMap<string, StoredCharm> = new Map(),
): Promise<void> {
  const { applications: existing } = await controller.snapshot();
  const taken = existing.find(({ id }) => Object.hasOwn(bundle.applications, id));
  if (taken) throw new Error(`application "${taken.id}" already exists, and the lab cannot merge a bundle into it`);

  const applications = await Promise.all(
    Object.entries(bundle.applications).map(async ([name, application]) => {
      const charm =
        overrides.get(name) ?? (await uploadCharm(await locateCharm(project, application.charm, bundle.folder)));
      const resources = await uploadResources(charm, application.resources, bundle.folder);
      return { ...application, name, charm, resources };
    }),
  );

  for (const { name, charm, options, resources, storage, expose } of applications) {
    await controller.deploy(charm, { name, config: options, resources, storage, units: 0 });
    await controller.setExposed(name, expose);
  }
  for (const [first, second] of bundle.relations) await controller.integrate(first, second);

  const machines = new Map<string, string>();
  for (const name of Object.keys(bundle.machines)) machines.set(name, await controller.addMachine());
  for (const { application, machine } of bundle.seats) {
    const id = machines.get(machine) ?? (await controller.addMachine());
    machines.set(machine, id);
    await controller.addUnits(application, { to: [id] });
  }
}
