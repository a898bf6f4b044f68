import { ActionFailure, finishMigration, rollCall, type Step } from "../../../juju/index.ts";
import type { ControlPlane } from "../declarations.ts";
import { LEADER_SETTINGS } from "./cluster.ts";

/** Charms before 1.29 left these too, and they hold credentials. */
const OLD_SETTINGS = [...Object.values(LEADER_SETTINGS), "/root/cdk/basic_auth.csv", "/root/cdk/known_tokens.csv"];

export const { answerRollCall, absentees } = rollCall("peer");

export const finishControlPlaneMigration = (readClusterSecret: Step<ControlPlane>) =>
  finishMigration<ControlPlane>({
    deletes: "the signing key from peer data and leader settings, which leaves it in a Juju secret alone",

    async stragglers(context) {
      const { model, relations } = context;
      const absent = await absentees(context);
      const ours = (await relations.peer.everyone()).filter(({ apiServer }) => apiServer).map(({ unit }) => unit);
      return (await model.goalState()).plannedUnits.filter((unit) => !ours.includes(unit) || absent.includes(unit));
    },

    async finish(context) {
      const { model, relations } = context;
      if (!(await readClusterSecret(context)))
        throw new ActionFailure("The signing key has not been adopted yet: see juju status");
      const inPeerData = (await relations.peer.shared())["service-account-key"] ? ["service-account-key"] : [];
      await relations.peer.share({ "service-account-key": undefined });
      const settings = Object.keys(await model.app.leaderSettings.read()).filter((key) => OLD_SETTINGS.includes(key));
      for (const key of settings) model.app.leaderSettings.update({ [key]: undefined });
      return [...inPeerData, ...settings];
    },
  });
