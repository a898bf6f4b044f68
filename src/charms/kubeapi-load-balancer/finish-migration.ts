import { defineAction } from "../../juju/index.ts";
import { describeDeletion } from "../../juju/migration.ts";
import { ENABLED_SITES, PYTHON_SITES } from "./adoption.ts";
import { runProxy } from "./balancing.ts";
import type { Balancer } from "./declarations.ts";
import { CONFIG } from "./nginx/config.ts";

const LEFTOVERS = [
  ...[ENABLED_SITES, "/etc/nginx/sites-available"].flatMap((folder) => PYTHON_SITES.map((site) => `${folder}/${site}`)),
  `${CONFIG}.new`,
  "/etc/logrotate.d/nginx-apilb",
];

/** Balancers share nothing, so each unit finishes by itself, whatever the others run and whoever leads. */
export const finishMigration = defineAction({
  description:
    "Delete the nginx sites and the logrotate rule that the Python charm left on this unit's machine. Run it on every unit.",
  async run({ host: { files }, need }: Balancer) {
    // Until this charm's configuration is live, those sites are what serves.
    await need(runProxy);
    const found = LEFTOVERS.filter((path) => files.readLink(path) ?? files.stat(path));
    for (const path of found) files.remove(path);
    return { result: describeDeletion(found) };
  },
});
