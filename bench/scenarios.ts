/** What is done to the model, and which of the hooks that follow make up each row of the results. */

import { BALANCER, CONTROL_PLANE, EASYRSA, ETCD, WORKER } from "../lab/src/names.ts";
import { READ_AHEAD } from "../src/juju/memory/work.ts";
import type { MeasuredHook } from "./controller/metered-agents.ts";
import type { Fleet } from "./fleet.ts";
import { controller, fire, hooksDuring, leaderOf } from "./model.ts";
import type { ScenarioName } from "./targets.ts";
import { type Bags, credentialsRequest, tokenRequest } from "./worker-bags.ts";

export interface Observation {
  readonly scenario: ScenarioName;
  /** The hooks whose cost is the row's, all of one unit. */
  readonly measured: readonly MeasuredHook[];
  /** Every hook that the change woke. A restart in any of them counts. */
  readonly woken: readonly MeasuredHook[];
}

/** Something that can be done again and again, since it leaves the model as large as it found it. */
export interface Exercise {
  readonly scenarios: readonly ScenarioName[];
  /** Whether the first run is left out. It may do what an earlier change left over, such as compiling. */
  readonly warmsUp: boolean;
  run(fleet: Fleet): Promise<Observation[]>;
}

const ofUnit = (unit: string, hooks: readonly MeasuredHook[]) => hooks.filter((hook) => hook.unit === unit);
const slowest = (hooks: readonly MeasuredHook[]) => hooks.toSorted((a, b) => b.ms - a.ms).slice(0, 1);

function firing(scenario: ScenarioName, application: string, hook: string): Exercise {
  return {
    scenarios: [scenario],
    warmsUp: true,
    async run() {
      const unit = await leaderOf(application);
      const woken = await hooksDuring(() => fire(unit, hook));
      return [{ scenario, measured: ofUnit(unit, woken).slice(0, 1), woken }];
    },
  };
}

/** One more worker goes through a real one's steps, with every hook that Juju would run, and then leaves. */
const joinAndLeave: Exercise = {
  scenarios: ["admit", "hear", "revoke"],
  warmsUp: false,
  async run(fleet) {
    const [leader, worker] = [await leaderOf(CONTROL_PLANE), await leaderOf(WORKER)];
    let unit = "";
    const write = (bags: Bags) => hooksDuring(() => controller.writeScripted({ [unit]: bags }));

    const arriving = await hooksDuring(async () => {
      [unit = ""] = await controller.addScripted(WORKER, 1);
      await controller.writeScripted({ [unit]: await fleet.certificateRequest(unit) });
    });
    const asking = await write(credentialsRequest(unit));
    const askingAgain = await write({ ...(await fleet.confirmation(unit)), ...tokenRequest(unit) });
    const confirming = await write(await fleet.confirmation(unit));
    const leaving = await hooksDuring(() => controller.removeScripted([unit]));

    const joining = [...arriving, ...asking, ...askingAgain, ...confirming];
    const changed = asking.filter(({ hook }) => hook === "kube-control-relation-changed");
    return [
      { scenario: "admit", measured: ofUnit(leader, changed), woken: joining },
      { scenario: "hear", measured: ofUnit(worker, changed), woken: ofUnit(worker, joining) },
      { scenario: "revoke", measured: slowest(ofUnit(leader, leaving)), woken: leaving },
    ];
  },
};

const takeOver: Exercise = {
  scenarios: ["takeover"],
  warmsUp: false,
  async run(fleet) {
    const { units, leader } = await controller.application(CONTROL_PLANE);
    const successor = units.find((unit) => unit !== leader);
    if (!successor) throw new Error("A takeover needs two control planes.");
    // It forgets all that it knew as a leader, and then has as many `update-status` hooks as it needs to read ahead.
    await fire(successor, "upgrade-charm");
    for (let unread = await fleet.size(); unread > 0; unread -= READ_AHEAD) await fire(successor, "update-status");
    const woken = await hooksDuring(() => controller.setLeader(successor));
    return [{ scenario: "takeover", measured: ofUnit(successor, woken), woken }];
  },
};

export const EXERCISES: readonly Exercise[] = [
  firing("idle-leader", CONTROL_PLANE, "config-changed"),
  firing("idle-worker", WORKER, "config-changed"),
  firing("idle-balancer", BALANCER, "config-changed"),
  firing("idle-easyrsa", EASYRSA, "config-changed"),
  firing("idle-etcd", ETCD, "config-changed"),
  joinAndLeave,
  firing("update-status", CONTROL_PLANE, "update-status"),
  takeOver,
];
