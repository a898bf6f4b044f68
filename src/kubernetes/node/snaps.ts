import type { V1NodeSystemInfo } from "@kubernetes/client-node";
import * as v from "valibot";
import type { Order, Release } from "../../interfaces/kube-control/index.ts";
import { leaderOf } from "../../juju/doctor/fault.ts";
import {
  ActionFailure,
  badOption,
  blocked,
  type Change,
  type Context,
  defineAction,
  onSetback,
  param,
  type ResourceDescription,
  rollOut,
  type Step,
  type Unmet,
  unitRecord,
  unlessForced,
  waiting,
} from "../../juju/index.ts";
import {
  adviceToKeepChannel,
  channelSource,
  installFoundations,
  optionSource,
  resourceSource,
  type SnapSource,
} from "../../juju/snap-source.ts";
import { compareVersions } from "../../machine/order.ts";
import { installedSnap, noteSnap, revertSnap, type Snap, seriesOf, snapNote } from "../../machine/snaps.ts";
import type { KubeClient } from "../client.ts";
import { configuredFlag, hasApiServer, isConfigured, unitOf } from "../component.ts";
import { minorNumberOf, objectionToMove, surveyNodes } from "../skew.ts";
import { drainInFull } from "./draining.ts";
import { awaitReturn } from "./health.ts";
import type { NodeContext } from "./options.ts";

export const NODE_SNAPS: readonly Snap[] = ["kubectl", "kubelet", "kube-proxy"].map((name) => ({
  name,
  classic: true,
}));

const FOUNDATIONS = {
  snapd: "The snapd snap, for a machine that has neither it nor a store.",
  core: "The base snap that the others are built on, such as core22, for a machine that has neither it nor a store.",
};

export function snapResources(snaps: readonly Snap[]): Record<string, ResourceDescription> {
  const descriptions = snaps.map(({ name }) => [name, `The ${name} snap, to be used in place of the store's.`]);
  return Object.fromEntries(
    [...Object.entries(FOUNDATIONS), ...descriptions].map(([name, description]) => [
      name,
      { type: "file", filename: `${name}.snap`, description },
    ]),
  );
}

/** A charm's snaps, and when a unit may change them. */
export interface SnapSet<C> extends Pick<Change<C, unknown>, "turns" | "gate"> {
  readonly snaps: readonly Snap[];
  /** For a worker: what the API servers run. An empty `channel` follows it, and no snap is of a later minor version. */
  readonly follows?: Step<C, Release>;
  readonly order: Step<C, Order | undefined>;
  /** The unit's Node, and a client that may drain it. Neither may need the snaps. */
  readonly name: Step<C, string>;
  readonly client: Step<C, KubeClient>;
}

/** Who wants the snaps moved. */
interface Mandate {
  /** Is asked before any snap changes its minor version, and throws to refuse. */
  allow(from: string, to: string): Promise<void>;
  readonly order?: Order | undefined;
  /** Takes a channel's newest release, and tries even what has failed before. */
  readonly insists?: boolean;
  readonly force?: boolean;
}

// Each step is given the charm's own context, which the type of `need` cannot say of a generic one.
const forAnyNode = <C>(set: SnapSet<C>) => set as unknown as SnapSet<NodeContext>;

const hasAll = ({ host }: Context, { snaps }: SnapSet<NodeContext>) =>
  snaps.every(({ name }) => installedSnap(host, name));

/**
 * Installs each snap from its resource, or else from the channel, asking the store only if something has changed. Another
 * minor version waits for an action. Whatever holds a change up, the snaps that are there go on being configured.
 */
export async function ensureSnaps<C extends NodeContext>(context: C, own: SnapSet<C>): Promise<{ obstacle?: Unmet }> {
  const { host, model, need, report } = context;
  const set = forAnyNode(own);
  const order = hasAll(context, set) ? await need(set.order) : undefined;
  const upgrade = order?.task.name === "upgrade" ? { order, series: order.task.series } : undefined;
  async function allow(from: string, to: string): Promise<void> {
    const minor = minorNumberOf(to);
    if (upgrade && minor > minorNumberOf(from) && minor <= minorNumberOf(upgrade.series)) return;
    const app = set.follows ? await model.appOn("kube-control") : model.app.name;
    const isForAll = app && minor > minorNumberOf(from) && (!set.follows || (await context.want(set.follows)));
    const mend = isForAll ? `juju run ${leaderOf(app)} upgrade-cluster` : `juju run ${model.unit.name} upgrade`;
    throw blocked(`Needs manual upgrade from ${from} to ${to}`, { code: "upgrade-due", mend });
  }
  const obstacle = await moveSnaps(context, set, { allow, order: upgrade?.order }).catch(
    onSetback((setback) => (hasAll(context, set) ? setback : Promise.reject(setback))),
  );
  if (obstacle) report(obstacle);
  await model.unit.setWorkloadVersion(installedSnap(host, "kubelet")?.version ?? "");
  return obstacle ? { obstacle } : {};
}

/** What an upgrade would install. */
export async function newestVersion<C extends NodeContext>(context: C, { snaps }: SnapSet<C>): Promise<string> {
  const fromStore = (snap: Snap) => optionSource(context, snap, context.options.channel, true);
  return (await findSources(context, snaps, fromStore))[0]?.version ?? "";
}

/** Every snap is checked before any is touched, so that a bad channel or resource leaves no mixture of versions. */
async function findSources(context: Context, snaps: readonly Snap[], fromStore: (snap: Snap) => Promise<SnapSource>) {
  const sources: SnapSource[] = [];
  for (const snap of snaps) sources.push((await resourceSource(context, snap)) ?? (await fromStore(snap)));
  const [first] = sources.some(({ isInstalled }) => !isInstalled) ? sources : [];
  const odd = first && sources.find(({ version }) => seriesOf(version) !== seriesOf(first.version));
  if (!odd) return sources;
  const [one, other] = [first, odd].map(({ snap, version }) => `${snap.name} ${version}`);
  throw blocked(`${one} and ${other} do not go together: attach snaps of one version`);
}

/**
 * The store is asked for patch releases once for each version of the API servers, and once for each order. Kubernetes
 * patches all its minor versions on one day, so that serves a worker on an older one too.
 */
function lookout(context: Context, release: Release | undefined, order: Order | undefined) {
  const record = unitRecord(context, "patches-sought", v.partial(v.object({ api: v.string(), order: v.string() })));
  const last = record.read() ?? {};
  const now = { api: release?.version ?? last.api, order: order?.isDue ? order.id : last.order };
  const isDue = now.order !== last.order || now.api !== (last.api ?? now.api);
  let hasLooked = true;
  return {
    async newerThan(installed: SnapSource, channel: string): Promise<SnapSource | undefined> {
      if (!isDue || !hasLooked) return undefined;
      const newest = await channelSource(context, installed.snap, channel, true).catch(
        onSetback((setback) => {
          // A store that is away is no fault of a node that nobody has asked to upgrade.
          if (order?.isDue) throw setback;
          context.log.warn(setback.message);
          hasLooked = false;
          return undefined;
        }),
      );
      const isNewer = (than: string) => !!newest && compareVersions(newest.version, than) > 0;
      return isNewer(installed.version) && !(release && isNewer(release.version)) ? newest : undefined;
    },
    close: () => void (hasLooked && (now.api || now.order) && record.write(now)),
  };
}

async function moveSnaps(context: NodeContext, set: SnapSet<NodeContext>, mandate: Mandate): Promise<undefined> {
  const { host, options, need, want } = context;
  const { order, insists = false } = mandate;
  await installFoundations(context, Object.keys(FOUNDATIONS));
  const release = set.follows && (await (options.channel && hasAll(context, set) ? want : need)(set.follows));
  const channel = options.channel || (release?.channel ?? "");
  const patches = lookout(context, release, order);
  const sources = await findSources(context, set.snaps, async (snap) => {
    const source = await optionSource(context, snap, channel, insists);
    return (source.isInstalled && (await patches.newerThan(source, channel))) || source;
  });
  const pending = sources.filter(({ isInstalled }) => !isInstalled);
  const isFromStore = pending.every(({ file }) => !file);

  await rollOut(context, {
    ...set,
    name: "snaps",
    target: pending[0] && `Kubernetes ${sources[0]?.version} from ${isFromStore ? channel : "the resources"}`,
    daemons: set.snaps.flatMap(({ name }) => (isConfigured(host, name) ? unitOf(name) : [])),
    insists,
    async permit() {
      if (order && !order.isDue)
        throw waiting("Waiting for upgrade-cluster to reach this unit", { code: "awaiting-order" });
      for (const { snap, version: to, file } of pending) {
        const from = installedSnap(host, snap.name)?.version;
        if (from && seriesOf(from) === seriesOf(to)) continue;
        if (release && !mandate.force) refuseSkew(context, to, release, !!file);
        if (from) return mandate.allow(from, to);
      }
    },
    advice: isFromStore ? adviceToKeepChannel(context, { name: "kubelet" }) : undefined,
    async apply() {
      for (const source of pending) await source.install();
    },
    undo: {
      schema: v.array(snapNote),
      note: () => pending.flatMap(({ snap }) => noteSnap(host, snap.name) ?? []),
      async restore(notes) {
        for (const note of notes.toReversed()) await revertSnap(host, note);
      },
    },
    ...(order && onOrder(context, set, order)),
  });
  patches.close();
}

function refuseSkew(context: NodeContext, version: string, api: Release, isFile: boolean): void {
  if (minorNumberOf(version) <= minorNumberOf(api.version)) return;
  const cause = `Not installing Kubernetes ${version}, which is newer than the control plane's ${api.version}`;
  const code = "newer-than-api";
  if (isFile) throw blocked(`${cause}: upgrade that first, or attach older snaps`, { code });
  throw badOption(context, `${cause}: upgrade that first, or reset the channel option`, { channel: null }, code);
}

/** For `upgrade-cluster` a node is drained first, and has to turn Ready afterwards. */
function onOrder(context: NodeContext, set: SnapSet<NodeContext>, { id, attempt }: Order) {
  const { host, need } = context;
  return {
    on: [id, attempt],
    terms: { mustReturn: true },
    prepare: async () => drainInFull(context, await need(set.client), await need(set.name)),
    async verify() {
      const numberIn = (version = "") => /\d+\.\d+\.\d+/.exec(version)?.[0];
      const isNews = (info?: V1NodeSystemInfo) =>
        numberIn(info?.kubeletVersion) === numberIn(installedSnap(host, "kubelet")?.version);
      return awaitReturn(host, await need(set.client), await need(set.name), isNews);
    },
  };
}

const params = {
  force: param.flag(
    "Go ahead even if that skips a minor version, breaks Kubernetes' rules on version skew, has failed on another unit, or stops the last API server that is ready.",
  ),
};

/** `surveyor` gives a client that may list Nodes. */
export function upgradeAction<C extends NodeContext>(own: SnapSet<C>, surveyor: (context: C) => Promise<KubeClient>) {
  const set = forAnyNode(own);
  return defineAction({
    description:
      "Move this unit's Kubernetes snaps to their resources or to its channel, even to the next minor version. Restarts its daemons, and drains nothing.",
    params,
    reconcile: true,
    async run(context: C, { params: { force }, progress }) {
      const { host, need } = context;
      async function allow(from: string, to: string): Promise<void> {
        const objection = !force && (await objectionTo(from, to).catch(onSetback(unknown)));
        if (objection)
          throw new ActionFailure(`Not moving from ${from} to ${to}: ${objection}. To insist, add force=true`);
      }
      const unknown = ({ message }: Error) => `the other nodes' versions are unknown (${message})`;
      async function objectionTo(from: string, to: string) {
        if (Math.abs(minorNumberOf(to) - minorNumberOf(from)) > 1) return "that skips a minor version";
        if (!(set.follows ? configuredFlag(host, "kubelet", "kubeconfig") : hasApiServer(host))) return undefined;
        const objection = objectionToMove(await surveyNodes(await surveyor(context)), await need(set.name), to);
        return objection && `afterwards, ${objection}`;
      }
      const turn = await need(set.turns.myTurn);
      await turn.seize(progress, { force, ignoresHalts: force });
      const mayStop = () => unlessForced(force, "upgrading", () => set.gate?.(context));
      await moveSnaps(context, { ...set, gate: mayStop }, { allow, insists: true, force });
      return { result: `Upgraded to ${installedSnap(host, "kubelet")?.version}` };
    },
  });
}
