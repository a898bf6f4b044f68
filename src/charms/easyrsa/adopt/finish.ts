import { ActionFailure, finishMigration, type Step } from "../../../juju/index.ts";
import { unitMessages } from "../../../juju/tools/unit.ts";
import { type EasyRsa, STANDING_BY } from "../declarations.ts";
import { readAuthority, storeAuthority } from "../store/secret.ts";
import { deleteDirectories, deleteSettings } from "./copies.ts";

/** `serve` is the step that leaves the CA and every answer in this charm's secrets. */
export const finishMigrationAfter = (serve: Step<EasyRsa>) =>
  finishMigration<EasyRsa>({
    deletes: "the copies of the CA's key in the leader settings and in each unit's pki directory",

    // With no peer relation, a follower shows which charm it runs by a status that the Python one never sets.
    async stragglers({ host, model }) {
      const units = Object.entries(await unitMessages(host));
      return units.flatMap(([unit, { message }]) => (unit === model.unit.name || message === STANDING_BY ? [] : unit));
    },

    async finish(context) {
      const { model, need } = context;
      // A secret made by this very action would not be safe until after the copies were gone.
      if (await readAuthority(model)) await need(serve);
      const authority = await readAuthority(model);
      if (!authority) throw new ActionFailure("The CA has not been taken over yet: see juju status");
      await storeAuthority(model, authority, { ...authority, keepsWayBack: false });
      return [...(await deleteSettings(context)), ...deleteDirectories(context, authority.root)];
    },
  });
