/** One node's part of `reboot-nodes`. */
import * as v from "valibot";
import { canSpareMember, runsMember } from "../../interfaces/etcd-neighbour.ts";
import type { Order } from "../../interfaces/kube-control/index.ts";
import { leaderOf } from "../../juju/doctor/fault.ts";
import { blocked, maintenance, type Step, type Turns, unitRecord, waiting } from "../../juju/index.ts";
import { ensureFile, PRIVATE } from "../../machine/files.ts";
import { fingerprint } from "../../machine/fingerprint.ts";
import { poll } from "../../machine/poll.ts";
import type { KubeClient } from "../client.ts";
import { drainInFull, keepCordoned } from "./draining.ts";
import { awaitReturn } from "./health.ts";
import type { NodeContext } from "./options.ts";

/** Ubuntu's packages leave this when an update takes effect only at the next boot. */
const REQUIRED = "/run/reboot-required";
/** It is gone once the machine has booted. */
const PENDING = "/run/charm-reboot-pending";
/** The member on the machine that rebooted before this one may still be catching up. */
const QUORUM_PATIENCE_MS = 60_000;

export interface RebootSpec {
  readonly turns: Turns<NodeContext>;
  readonly order: Step<NodeContext, Order | undefined>;
  /** Is stopped until the node's daemons run. */
  readonly node: Step<NodeContext, { api: KubeClient; name: string }>;
  gate?(context: NodeContext): Promise<void>;
}

const recordOf = (context: NodeContext) =>
  unitRecord(context, "reboot", v.object({ order: v.string(), change: v.string(), isOver: v.boolean() }));

/** Is stopped until the machine has had any reboot that it is to have, and its Node is Ready again. */
export async function rebootOnOrder(context: NodeContext, spec: RebootSpec): Promise<void> {
  const { event, host, model, need, report } = context;
  const last = recordOf(context).read();
  if (last && !last.isOver && !host.files.stat(PENDING)) {
    await comeBack(context, spec, last.change);
    recordOf(context).write({ ...last, isOver: true });
  }

  const order = await need(spec.order);
  if (order?.task.name !== "reboot") return;
  const { onlyRequired, force } = order.task;
  const isOver = last?.order === order.id && recordOf(context).read()?.isOver;
  if (isOver || (onlyRequired && !host.files.stat(REQUIRED))) return;
  if (!order.isDue) throw waiting("Waiting for reboot-nodes to reach this unit", { code: "awaiting-order" });

  const { api, name } = await need(spec.node);
  const [turn, change] = [await need(spec.turns.myTurn), fingerprint(order.id, order.attempt).slice(0, 16)];
  await turn.take(async () => spec.gate?.(context), change, { mustReturn: true, isAlone: runsMember(host) });
  turn.keep();
  try {
    await spareQuorum(context, force);
    await drainInFull(context, api, name);
    await spareQuorum(context, force);
  } catch (error) {
    turn.halt(change);
    throw error;
  }

  await keepCordoned(context);
  // Juju lets no action reboot.
  if (event.kind === "action") throw waiting("Waiting for the next hook to reboot");
  ensureFile(host.files, { path: PENDING, content: "", mode: PRIVATE });
  recordOf(context).write({ order: order.id, change, isOver: false });
  await model.unit.reboot();
  report(maintenance("Rebooting"));
  throw waiting("Waiting for the machine to reboot");
}

/** Until the Node is Ready, it stays cordoned and no other reboots. */
async function comeBack(context: NodeContext, spec: RebootSpec, change: string): Promise<void> {
  const { host, need } = context;
  const turn = await need(spec.turns.myTurn);
  try {
    const { api, name } = await need(spec.node);
    const bootID = host.files.read("/proc/sys/kernel/random/boot_id")?.trim();
    const failure = await awaitReturn(host, api, name, (info) => info?.bootID === bootID);
    if (failure) throw blocked(`${failure} since its reboot`, { subject: "node" });
  } catch (error) {
    turn.halt(change);
    await keepCordoned(context);
    throw error;
  }
  await turn.resume(change);
}

/** `force` is for a cluster so small that it can never spare a member. It is no way round members that are down. */
async function spareQuorum({ host, model }: NodeContext, force: boolean): Promise<void> {
  if (!runsMember(host)) return;
  const answer = await poll(host.clock, QUORUM_PATIENCE_MS, async () => {
    const answer = await canSpareMember(host);
    return answer !== "not now" && answer;
  });
  const code = "quorum-at-stake";
  if (!answer)
    throw waiting("Waiting to reboot: with other members down, etcd would lose its quorum", {
      code,
      look: "juju status",
    });
  if (answer === "yes" || force) return;
  const cause = `etcd ${answer === "never" ? "cannot" : "does not say whether it can"} spare its member on this machine`;
  const app = model.charmName === "kubernetes-worker" ? await model.appOn("kube-control") : model.app.name;
  throw blocked(`Not rebooting, since ${cause}`, {
    code,
    mend: `juju run ${leaderOf(`${app}`)} reboot-nodes force=true`,
  });
}
