/** The actions that start, pause and end a campaign. */
import {
  ActionFailure,
  type ActionResults,
  defineAction,
  maintenance,
  param,
  requireLeader,
} from "../../../juju/index.ts";
import { newestVersion } from "../../../kubernetes/node/snaps.ts";
import { findSkew, minorNumberOf, surveyNodes } from "../../../kubernetes/skew.ts";
import { some } from "../../../machine/messages.ts";
import { seriesOf } from "../../../machine/snaps.ts";
import { runApiServer } from "../api-server/server.ts";
import type { ControlPlane } from "../declarations.ts";
import { ADDONS, type Campaign, readCampaign, SNAPSHOT, writeCampaign } from "../rollout/campaign.ts";
import { oldestRelease, SNAPS } from "../rollout/snaps.ts";
import { checkEtcd, findDeprecatedApis } from "./checks.ts";
import { ACTIONS, headingOf, trackOf } from "./progress.ts";

const controls = {
  "dry-run": param.flag("Show the plan and what stands in its way, and change nothing."),
  pause: param.flag("Begin on no further node. Those that have been drained are finished."),
  resume: param.flag("Go on after a pause, or try again where it has stopped."),
  cancel: param.flag("End it where it is."),
};
type Controls = Readonly<Record<keyof typeof controls | "force", boolean>>;

type Stage = readonly [name: string, work: string];

interface Plan {
  readonly task: Campaign["task"];
  readonly stages: readonly Stage[];
  readonly problems: readonly string[];
}

const upgradeCluster = defineAction({
  description:
    "Upgrade the whole cluster to the channel option: checks, a snapshot of etcd, the control planes in turn, the add-ons, then each worker application in batches. Each node is drained within its pods' disruption budgets, upgraded, seen Ready and uncordoned. It stops at the first that fails, and reverts it. It returns at once, and `juju status` shows the progress. Run it on the leader.",
  params: {
    ...controls,
    force: param.flag("Begin even though a check fails."),
    snapshot: param.boolean({ description: "Whether to have etcd take a snapshot first.", default: true }),
  },
  run: (context: ControlPlane, { params }) =>
    steer(context, "upgrade", params, () => planUpgrade(context, params.snapshot)),
});

const rebootNodes = defineAction({
  description:
    "Reboot the control planes in turn, and then each worker application in batches. Each node is drained within its pods' disruption budgets, rebooted, seen Ready and uncordoned. It stops at the first that does not come back, and spares etcd's quorum. It returns at once, and `juju status` shows the progress. Run it on the leader.",
  params: {
    ...controls,
    force: param.flag("Begin even though a check fails, and reboot the machines of an etcd with one or two members."),
    "only-required": param.flag("Take only the machines that have /run/reboot-required."),
  },
  async run(context: ControlPlane, { params }) {
    const task = { name: "reboot", onlyRequired: params["only-required"], force: params.force } as const;
    const work = `Drain and reboot${task.onlyRequired ? ", where the system asks for it" : ""}`;
    return steer(context, "reboot", params, async () => {
      const { stages, problems } = await surveyFleet(context, () => work);
      return { task, stages, problems };
    });
  },
});

export const fleetActions = { [ACTIONS.upgrade]: upgradeCluster, [ACTIONS.reboot]: rebootNodes };

async function steer(
  context: ControlPlane,
  name: keyof typeof ACTIONS,
  params: Controls,
  plan: () => Promise<Plan>,
): Promise<ActionResults> {
  await requireLeader(context);
  const asked = (["dry-run", "pause", "resume", "cancel"] as const).filter((control) => params[control]);
  if (asked.length > 1) throw new ActionFailure(`Give only one of ${asked.join(" and ")}`);
  if (params["dry-run"]) return describe(await plan());

  const running = await readCampaign(context);
  if (running && running.task.name !== name) {
    const other = ACTIONS[running.task.name];
    throw new ActionFailure(`${other} is under way: let it finish, or run ${other} cancel=true`);
  }
  if (!running && asked[0]) throw new ActionFailure(`No ${name} is under way: leave out ${asked[0]}=true to begin one`);
  if (!running) return begin(context, await plan(), params.force);

  const task = running.task.name === "reboot" && params.force ? { ...running.task, force: true } : running.task;
  const resumed = { ...running, task, attempt: running.attempt + 1, isPaused: false };
  await writeCampaign(context, params.cancel ? undefined : params.pause ? { ...running, isPaused: true } : resumed);
  const outcome = params.cancel ? "Cancelled" : params.pause ? "Paused" : "Going on";
  return { result: `${outcome} at ${running.stages[running.at]}` };
}

async function begin(context: ControlPlane, plan: Plan, force: boolean): Promise<ActionResults> {
  const { host, model } = context;
  if (plan.problems.length > 0 && !force)
    throw new ActionFailure(`Not starting: ${some(plan.problems, 10)}. To insist, add force=true`);
  const [id, stages] = [host.randomBytes(6).toString("hex"), plan.stages.map(([stage]) => stage)];
  const campaign = { id, attempt: 0, task: plan.task, stages, at: 0, isPaused: false, track: trackOf(context) };
  await writeCampaign(context, campaign);
  await model.unit.setStatus(maintenance(headingOf(campaign)));
  return { ...(await describe(plan)), result: "Started. It is over when juju status shows every unit active" };
}

const describe = ({ stages, problems }: Plan): ActionResults => ({
  plan: stages.map(([, work], index) => `${index + 1}. ${work}`).join("\n"),
  problems: problems.slice(0, 50).join("\n") || "none",
});

async function planUpgrade(context: ControlPlane, wantsSnapshot: boolean): Promise<Plan> {
  const { relations, need } = context;
  const [from, to] = [(await need(oldestRelease)).version, await newestVersion(context, SNAPS)];
  const leap = minorNumberOf(to) - minorNumberOf(from);
  if (leap < 0 || leap > 1) {
    const next = `${from.split(".")[0]}.${minorNumberOf(from) + 1}/stable`;
    throw new ActionFailure(
      `Not moving from ${from} to ${to}: go up one minor version at a time, with channel=${next}`,
    );
  }
  if (wantsSnapshot && (await relations.etcd.snapshotTaken()) === undefined)
    throw new ActionFailure("This etcd takes no snapshot on request: run its snapshot action, and add snapshot=false");

  const { nodes, stages, problems } = await surveyFleet(context, (pin) =>
    pin ? `Drain and upgrade, if its own channel ${pin} has something newer` : `Drain and upgrade to ${to}`,
  );
  const upgraded = nodes.map((node) => (node.isControlPlane ? { ...node, version: to } : node));
  const removed = leap > 0 ? await findDeprecatedApis(context, minorNumberOf(to)) : [];
  return {
    task: { name: "upgrade", series: seriesOf(to) },
    stages: [
      ...(wantsSnapshot ? [[SNAPSHOT, "Take a snapshot of etcd"] as const] : []),
      ...stages.toSpliced(1, 0, [ADDONS, "Upgrade the add-ons"]),
    ],
    problems: [
      ...problems,
      ...findSkew(upgraded).map(({ message }) => `afterwards, ${message}`),
      ...removed.flatMap(({ text, isUrgent }) => (isUrgent ? text : [])),
    ],
  };
}

/** A stage for the control plane and one for each worker application. `work` is given a worker's own channel. */
async function surveyFleet(context: ControlPlane, work: (pin?: string) => string) {
  const { model, relations, need } = context;
  const nodes = await surveyNodes(await need(runApiServer));
  const fleets = await relations["kube-control"].fleets();
  const all = (count: number, app: string) => (count === 1 ? `the unit of ${app}` : `the ${count} units of ${app}`);
  const own = all((await relations.peer.everyone()).length, model.app.name);
  const stages: Stage[] = [[model.app.name, `${work()}: ${own}, one at a time`]];
  for (const { app, units, habits } of fleets)
    if (habits)
      stages.push([app, `${work(habits.channel)}: ${all(units, app)}, one and then ${habits.batch} at a time`]);
  const problems = [
    ...nodes.flatMap(({ name, isReady }) => (isReady ? [] : `Node ${name} is not Ready`)),
    ...(await checkEtcd(context)).map(({ text }) => `etcd's ${text}`),
    ...fleets.flatMap(({ app, habits }) => (habits ? [] : `${app} would be left out, since its charm takes no orders`)),
  ];
  return { nodes, problems, stages };
}
