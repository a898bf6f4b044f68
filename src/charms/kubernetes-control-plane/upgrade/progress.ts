/** The leader takes a campaign from one stage to the next. Within a stage, an application's own turns set the pace. */
import { type Progress, readProgress } from "../../../interfaces/kube-control/index.ts";
import { consult, leaderOf } from "../../../juju/doctor/fault.ts";
import { appOf, barrier, blocked, maintenance, waiting } from "../../../juju/index.ts";
import { some } from "../../../machine/messages.ts";
import { installedSnap, seriesOf } from "../../../machine/snaps.ts";
import { deployAddons, installAddonsSnap } from "../addons/deployment.ts";
import type { ControlPlane } from "../declarations.ts";
import { ADDONS, type Campaign, orderFor, readCampaign, SNAPSHOT, writeCampaign } from "../rollout/campaign.ts";

export const ACTIONS = { upgrade: "upgrade-cluster", reboot: "reboot-nodes" } as const;

export const trackOf = ({ options }: ControlPlane): string => options.channel.split("/")[0] ?? "";

const occasionOf = ({ id }: Campaign) => `upgrade-cluster ${id}`;

const allThrough = barrier({ name: "campaign", stages: { order: "finish" } });

/** A minor version has no way back but a restore. Outside a campaign, the request stands from the change of `channel`. */
export async function requestSnapshotForUpgrade(context: ControlPlane): Promise<void> {
  const { host, model, options, relations } = context;
  if (!(await model.unit.isLeader())) return;
  const campaign = await readCampaign(context);
  if (campaign?.stages.includes(SNAPSHOT)) return relations.etcd.requestSnapshot(occasionOf(campaign));
  const [installed, wanted] = [installedSnap(host, "kube-apiserver")?.version, /^\d+\.\d+/.exec(options.channel)?.[0]];
  const isDue = installed && wanted && seriesOf(installed) !== wanted;
  await relations.etcd.requestSnapshot(isDue ? `Kubernetes ${wanted}` : undefined);
}

export async function advanceCampaign(context: ControlPlane): Promise<void> {
  const { model, relations, log } = context;
  if (!(await model.unit.isLeader())) return;
  let campaign = await readCampaign(context);
  if (campaign?.task.name === "upgrade" && campaign.track !== trackOf(context)) {
    log.warn(`The upgrade to ${campaign.task.series} is called off, since the channel option has left it`);
    campaign = undefined;
  }
  try {
    while (campaign && (await finishStage(context, campaign)))
      campaign = campaign.at + 1 < campaign.stages.length ? { ...campaign, at: campaign.at + 1 } : undefined;
  } finally {
    await writeCampaign(context, campaign);
    await relations["kube-control"].publishOrders((app) => orderFor(campaign, app));
  }
}

export const headingOf = ({ task }: Pick<Campaign, "task">): string =>
  task.name === "upgrade" ? `Upgrading to ${task.series}` : "Rebooting nodes";

/** Resolves to whether the present stage is over. If not, the status says how far it is. */
async function finishStage(context: ControlPlane, campaign: Campaign): Promise<boolean> {
  const { model, relations, need, report } = context;
  const { stages, at, id } = campaign;
  const stage = stages[at] ?? "";
  const heading = `${headingOf(campaign)}, stage ${at + 1} of ${stages.length}`;
  const resume = `juju run ${leaderOf(model.app.name)} ${ACTIONS[campaign.task.name]} resume=true`;
  if (campaign.isPaused) throw blocked(`${heading}: paused at ${stage}`, { code: "campaign-paused", mend: resume });

  if (stage === SNAPSHOT) {
    if ((await relations.etcd.snapshotTaken()) === occasionOf(campaign)) return true;
    report(maintenance(`${heading}: waiting for etcd to take a snapshot`));
    const look = consult(leaderOf((await model.appOn("etcd")) ?? "etcd"));
    throw waiting("etcd has yet to take the snapshot before the upgrade", { code: "no-safety-snapshot", look });
  }
  if (stage === ADDONS) {
    for (const step of [installAddonsSnap, deployAddons]) await need<unknown>(step);
    return true;
  }

  const answers = [...(await progressOf(context, stage))];
  const those = (outcome: Progress["outcome"]) =>
    answers.flatMap(([unit, progress]) => (progress?.id === id && progress.outcome === outcome ? unit : []));
  const [confirmed, failed] = [those("done"), those("failed")];
  if (failed[0]) {
    const details = { code: "campaign-stopped", look: consult(failed[0]) };
    throw blocked(`${heading}: stopped at ${some(failed, 3)}. Once that is mended: ${resume}`, details);
  }

  // With a thousand units `goal-state` is long, so it is asked only once all who are seen are through.
  const isSeenThrough = confirmed.length === answers.length;
  const awaited = isSeenThrough ? await plannedUnits(context, stage) : answers.map(([unit]) => unit);
  const { missing, fault } = await allThrough.check(context, { stage: "order", confirmed, awaited });
  if (!fault) return true;
  const tally = `${confirmed.length} of ${confirmed.length + missing.length} units of ${stage} done`;
  report(maintenance(`${heading}: ${tally}${missing.length <= 3 ? `, waiting for ${some(missing)}` : ""}`));
  return false;
}

async function progressOf({ model, relations }: ControlPlane, app: string) {
  if (app !== model.app.name) return relations["kube-control"].progressOf(app);
  return new Map((await relations.peer.everyone()).map(({ unit, data }) => [unit, readProgress(data)]));
}

async function plannedUnits({ model }: ControlPlane, app: string): Promise<string[]> {
  const goal = await model.goalState();
  if (app === model.app.name) return goal.plannedUnits;
  return goal.plannedUnitsOn("kube-control").filter((unit) => appOf(unit) === app);
}
