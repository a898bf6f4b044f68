import { ActionFailure, finishMigration, rollCall } from "../../../juju/index.ts";
import { httpsUrl } from "../../../net/url.ts";
import type { Etcd } from "../declarations.ts";
import { agreeOnCluster } from "../founding.ts";
import { runMember } from "../member.ts";
import { scheduleRefreshes } from "../refresh-timer.ts";
import { removeKicker } from "./kicker.ts";
import { currentCharter } from "./settings.ts";

/** Not `force_rejoin`: the Python charm takes any change to it, deletion too, as the order to wipe a member. */
const SETTINGS = ["token", "leader_address", "cluster", "snapd_refresh"];

/** Keeps what the Python charm reads current, for units that still run it and for a refresh back. */
export async function keepWayBack({ host, model, relations, need, want }: Etcd): Promise<void> {
  const { pythonEra, token } = await need(agreeOnCluster);
  if (!pythonEra) {
    await relations.cluster.announceToPython(undefined);
    return removeKicker(host);
  }
  const { name, peerUrl, server } = (await need(runMember)).config;
  await relations.cluster.announceToPython(server.address);
  if (!(await model.unit.isLeader())) return;
  const timer = await want(scheduleRefreshes);
  model.app.leaderSettings.update({
    token,
    leader_address: httpsUrl(server),
    cluster: `${name}=${peerUrl}`,
    ...(timer !== undefined && { snapd_refresh: timer }),
  });
}

export const { answerRollCall, absentees } = rollCall("cluster");

/** The units that have not shown themselves to run this charm. */
export async function stragglers(context: Etcd): Promise<string[]> {
  const { model, relations } = context;
  const [peers, absent] = [await relations.cluster.peers(), await absentees(context)];
  const ours = peers.filter(({ unit, clusterId }) => clusterId && !absent.includes(unit)).map(({ unit }) => unit);
  return (await model.goalState()).plannedUnits.filter((unit) => unit !== model.unit.name && !ours.includes(unit));
}

export const finish = finishMigration<Etcd>({
  deletes: "the Python charm's leader settings, and its `cdk-service-kicker` service on each unit",
  stragglers,
  async finish(context) {
    const { model, relations } = context;
    const charter = await currentCharter(context);
    if (!charter?.pythonEra) return [];
    if (!charter.clusterId) throw new ActionFailure("This unit has not taken its member over yet: see juju status");
    const settings = await model.app.leaderSettings.read();
    model.app.leaderSettings.update(Object.fromEntries(SETTINGS.map((key) => [key, undefined])));
    await relations.cluster.setCharter({ ...charter, pythonEra: undefined });
    return SETTINGS.filter((key) => key in settings).map((key) => `leader setting ${key}`);
  },
});
