import { ActionFailure, finishMigration } from "../../../juju/index.ts";
import { unitMessages } from "../../../juju/tools/unit.ts";
import { answerRequests } from "../answers.ts";
import { keepAuthority } from "../authority.ts";
import type { EasyRsa } from "../declarations.ts";
import { readAuthority, storeAuthority } from "../secret.ts";
import { STANDING_BY } from "../standby.ts";
import { deleteDirectories } from "./directories.ts";
import { deleteSettings } from "./settings.ts";

export const finish = finishMigration<EasyRsa>({
  deletes: "the copies of the CA's key in the leader settings and in each unit's pki directory",

  // With no peer relation, a follower shows which charm it runs by a status that the Python one never sets.
  async stragglers({ host, model }) {
    const units = Object.entries(await unitMessages(host));
    return units.flatMap(([unit, { message }]) => (unit === model.unit.name || message === STANDING_BY ? [] : unit));
  },

  async finish(context) {
    const { model, need } = context;
    // A secret made by this very action would not be safe until after the copies were gone.
    if (!(await readAuthority(model))) throw new ActionFailure("The CA has not been taken over yet: see juju status");
    await need(answerRequests);
    const authority = await need(keepAuthority);
    await storeAuthority(model, authority, { ...authority, keepsWayBack: false });
    return [...(await deleteSettings(context)), ...deleteDirectories(context, authority.root)];
  },
});
