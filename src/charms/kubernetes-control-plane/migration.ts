import type { V1Service } from "@kubernetes/client-node";
import { ActionFailure, blocked, finishMigration, ranPython, rollCall } from "../../juju/index.ts";
import { recallFromApi } from "./api-server.ts";
import { LEADER_SETTINGS, readClusterSecret } from "./cluster-secret.ts";
import type { ControlPlane } from "./declarations.ts";

/** Charms before 1.29 left these too, and they hold credentials. */
const OLD_SETTINGS = [...Object.values(LEADER_SETTINGS), "/root/cdk/basic_auth.csv", "/root/cdk/known_tokens.csv"];

export const { answerRollCall, absentees } = rollCall("peer");

export const finishControlPlaneMigration = finishMigration<ControlPlane>({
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

const KEYSTONE = "/api/v1/namespaces/kube-system/services/k8s-keystone-auth-service";

/** The Python charm finds this Service by itself, and sends it tokens without checking its certificate. */
export async function noticeKeystone(context: ControlPlane): Promise<void> {
  if (!ranPython(context) || context.options["authn-webhook-endpoint"]) return;
  const isThere = await recallFromApi(context, ["keystone"], async (api) => {
    return (await api.get<V1Service>(KEYSTONE))?.metadata?.labels?.["cdk-addons"] ?? "";
  });
  if (isThere === "true")
    throw blocked("Keystone is no longer asked about tokens: set authn-webhook-endpoint and authn-webhook-ca");
}
