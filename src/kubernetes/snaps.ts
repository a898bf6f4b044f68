import * as v from "valibot";
import type { Advice } from "../juju/doctor/fault.ts";
import {
  ActionFailure,
  blocked,
  type Change,
  type Context,
  defineAction,
  maintenance,
  option,
  param,
  type ResourceDescription,
  rollOut,
  type Step,
  type Turn,
  Unmet,
} from "../juju/index.ts";
import { Options } from "../juju/options.ts";
import { asUnmet, isSetback } from "../juju/status.ts";
import {
  inspectSnapFile,
  installedSnap,
  installSnap,
  LOCAL,
  noteSnap,
  parseChannel,
  revertSnap,
  type Snap,
  type SnapFile,
  sideloadFoundation,
  sideloadSnap,
  snapFile,
  snapNote,
  surveySnap,
  versionInStore,
} from "../machine/snaps.ts";
import type { KubeClient } from "./client.ts";
import { argsFileOf, unitOf } from "./component.ts";
import { minorNumberOf, objectionToMove, surveyNodes } from "./skew.ts";

export const snapOptions = {
  channel: option.string({
    description:
      "Snap channel of Kubernetes. A change within a minor version applies at once; one across minor versions waits for the `upgrade` action.",
    default: "1.35/stable",
    parse: parseChannel,
  }),
};

export type SnapContext = Context<typeof snapOptions>;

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

export const minorOf = (versionOrChannel: string) => /^v?(\d+\.\d+)/.exec(versionOrChannel)?.[1];

/** Is asked before any snap changes its minor version, and throws to refuse. */
type Gate = (from: string, to: string) => Promise<void>;

/** A charm's snaps, and when a unit may change them. */
export interface SnapSet<C> extends Pick<Change<C, unknown>, "turns" | "gate"> {
  readonly snaps: readonly Snap[];
}

interface Target {
  readonly snap: Snap;
  /** Without one, the snap comes from the channel. */
  readonly file: SnapFile | undefined;
  readonly isReached: boolean;
}

/**
 * Installs each snap from its resource, or else from the `channel` option, asking the store only if one is not there.
 * Another minor version waits for the `upgrade` action. Whatever holds a change up, the snaps that are there go on
 * being configured.
 */
export async function ensureSnaps<C extends SnapContext>(context: C, set: SnapSet<C>): Promise<void> {
  const { snaps } = set;
  const { host, report } = context;
  const gate: Gate = (from, to) => {
    throw blocked(`Needs manual upgrade from ${from} to ${to}`, {
      code: "upgrade-due",
      mend: `juju run ${context.model.unit.name} upgrade`,
    });
  };
  try {
    await moveSnaps(context, set, await findTargets(context, snaps), gate);
  } catch (error) {
    if (!isSetback(error)) throw error;
    if (snaps.some(({ name }) => !installedSnap(host, name))) throw asUnmet(error);
    report(asUnmet(error));
  }
  await context.model.unit.setWorkloadVersion(installedSnap(host, "kubelet")?.version ?? "");
}

/** Puts the snaps on the newest version of their resource or channel, if `gate` lets them. */
async function refreshSnaps<C extends SnapContext>(context: C, set: SnapSet<C>, gate: Gate): Promise<void> {
  // A channel may have moved on to a new patch release.
  const targets = (await findTargets(context, set.snaps)).map((target) =>
    target.file ? target : { ...target, isReached: false },
  );
  await moveSnaps(context, set, targets, gate, true);
}

async function attached({ host, model }: SnapContext, name: string): Promise<SnapFile | undefined> {
  const path = await model.resource(name);
  return path ? snapFile(host, path) : undefined;
}

async function findTargets(context: SnapContext, snaps: readonly Snap[]): Promise<Target[]> {
  const targets: Target[] = [];
  for (const snap of snaps) {
    const file = await attached(context, snap.name);
    const installed = await surveySnap(context.host, snap.name);
    targets.push({ snap, file, isReached: installed?.channel === (file?.source ?? context.options.channel) });
  }
  return targets;
}

async function moveSnaps<C extends SnapContext>(
  context: C,
  set: SnapSet<C>,
  targets: readonly Target[],
  gate: Gate,
  insists = false,
): Promise<void> {
  const { host, model, options } = context;
  for (const name of Object.keys(FOUNDATIONS)) {
    const file = await attached(context, name);
    if (file) await sideloadFoundation(host, file);
  }
  const pending = targets.filter(({ isReached }) => !isReached);
  const { version, leap } = pending.length > 0 ? await checkVersions(context, targets) : {};
  const names = set.snaps.map(({ name }) => name);
  const isFromStore = pending.every(({ file }) => !file);
  await rollOut(context, {
    ...set,
    name: "snaps",
    target: version && `Kubernetes ${version} from ${isFromStore ? options.channel : "the resources"}`,
    daemons: names.filter((name) => host.files.read(argsFileOf(name))?.trim()).map(unitOf),
    insists,
    permit: async () => leap && gate(leap.from, leap.to),
    advice: isFromStore ? adviceToKeepChannel(context) : undefined,
    async apply() {
      for (const { snap, file } of pending) {
        await model.unit.setStatus(maintenance(`Installing ${snap.name}`));
        await (file ? sideloadSnap(host, snap, file) : installSnap(host, snap, options.channel));
      }
    },
    undo: {
      schema: v.array(snapNote),
      note: () => pending.flatMap(({ snap }) => noteSnap(host, snap.name) ?? []),
      async restore(notes) {
        for (const note of notes.toReversed()) await revertSnap(host, note);
      },
    },
  });
}

/** Checks every snap before any is touched, so that a bad channel or resource leaves no mixture of versions. */
async function checkVersions(
  context: SnapContext,
  targets: readonly Target[],
): Promise<{ version?: string; leap?: { from: string; to: string } }> {
  const moves = [];
  for (const target of targets) {
    const from = installedSnap(context.host, target.snap.name)?.version;
    moves.push({ name: target.snap.name, from, to: (target.isReached && from) || (await versionOf(context, target)) });
  }
  const [first] = moves;
  const odd = moves.find(({ to }) => minorOf(to) !== minorOf(first?.to ?? ""));
  if (first && odd) {
    throw blocked(
      `${first.name} ${first.to} and ${odd.name} ${odd.to} do not go together: attach snaps of one version`,
    );
  }
  const gated = moves.find(({ from, to }) => from && minorOf(from) !== minorOf(to));
  return { version: first?.to, leap: gated?.from ? { from: gated.from, to: gated.to } : undefined };
}

async function versionOf(context: SnapContext, { snap: { name }, file }: Target): Promise<string> {
  const { host, options } = context;
  if (file) {
    const held = await inspectSnapFile(host, file);
    if (held.name !== name) throw blocked(`Resource ${name} holds the ${held.name} snap: attach ${name}`);
    return held.version;
  }
  const offered = await versionInStore(host, name, options.channel);
  if (offered) return offered;
  const details = { code: "unknown-channel", isBrief: true, ...adviceToKeepChannel(context) };
  throw blocked(`The ${name} snap has no channel ${options.channel}: correct the channel option`, details);
}

/** The way back to the channel that the snaps came from, if the option has left it. */
function adviceToKeepChannel(context: SnapContext): Advice | undefined {
  const channel = installedSnap(context.host, "kubelet")?.channel;
  if (!channel || channel.startsWith(LOCAL) || channel === context.options.channel) return undefined;
  return Options.of(context).adviceToRestore({ channel });
}

/** This unit's Node, and a way to see the others. Undefined for a unit that is in no cluster yet. */
type Locate<C> = (context: C) => Promise<{ name: string; api: KubeClient } | undefined>;

const params = {
  force: param.boolean({
    description:
      "Go ahead even if that skips a minor version, breaks Kubernetes' rules on version skew, has failed on another unit, or stops the last API server that is ready.",
    default: false,
  }),
};

export function upgradeAction<C extends SnapContext>(set: SnapSet<C>, locate: Locate<C>) {
  return defineAction({
    description:
      "Move this unit's Kubernetes snaps to their resources or to the channel option, even to the next minor version. Restarts its daemons.",
    params,
    reconcile: true,
    async run(context: C, call) {
      const gate = async (from: string, to: string) => {
        const objection = !call.params.force && (await objectionTo(from, to, () => locate(context)));
        if (objection)
          throw new ActionFailure(`Not moving from ${from} to ${to}: ${objection}. To insist, add force=true`);
      };
      await (await context.need(set.turns.myTurn as Step<SnapContext, Turn>)).seize(call.progress, call.params.force);
      const mayStop = () =>
        set.gate?.(context).catch((error) => {
          throw error instanceof Unmet
            ? new ActionFailure(`Not upgrading. ${error.message}. To insist, add force=true`)
            : error;
        });
      await refreshSnaps(context, { ...set, gate: async () => void (call.params.force || (await mayStop())) }, gate);
      return { result: `Upgraded to ${installedSnap(context.host, "kubelet")?.version}` };
    },
  });
}

async function objectionTo(from: string, to: string, locate: () => ReturnType<Locate<never>>) {
  if (Math.abs(minorNumberOf(to) - minorNumberOf(from)) > 1) return "that skips a minor version";
  try {
    const place = await locate();
    const objection = place && objectionToMove(await surveyNodes(place.api), place.name, to);
    return objection && `afterwards, ${objection}`;
  } catch (error) {
    if (!(error instanceof Unmet)) throw error;
    return `the other nodes' versions are unknown (${error.message})`;
  }
}
