/** The cluster, as a member with a quorum sees it. */

import type { Exam } from "../../../juju/doctor/exam.ts";
import { consult, leaderOf, reconcile } from "../../../juju/doctor/fault.ts";
import { some } from "../../../machine/messages.ts";
import type { EtcdApi } from "../api.ts";
import type { Etcd } from "../declarations.ts";
import { memberNameOf, unitOf } from "../identity.ts";

export async function checkMembers({ model, relations, found }: Exam<Etcd>, api: EtcdApi): Promise<void> {
  const [self, app] = [model.unit.name, model.app.name];
  const clusterId = (await relations.cluster.charter())?.clusterId;
  if (clusterId && clusterId !== (await api.status()).header.cluster_id) {
    const cause = `${self} is a member of another cluster than the rest of ${app}`;
    return found({ cause, look: `juju run ${self} health` });
  }

  const [members, goal] = [await api.members(), await model.goalState()];
  const orphans = members.flatMap(({ name }) => {
    const unit = unitOf(app, name);
    return unit && goal.fateOf(unit) === "gone" ? name : [];
  });
  if (orphans.length > 0) {
    const cause = `Member ${some(orphans)} still counts towards the quorum, though its unit is gone`;
    found({ cause, mend: reconcile(leaderOf(app)), isMinor: true });
  }
  const voters = members.filter(({ isLearner }) => !isLearner).map(({ name }) => name);
  const outsiders = goal.plannedUnits.filter((unit) => !voters.includes(memberNameOf(unit)));
  if (outsiders.length > 0)
    found({ cause: `${some(outsiders)} is not a voting member`, look: consult(...outsiders), isMinor: true });
}

export async function checkAlarms({ model, found }: Exam<Etcd>, api: EtcdApi): Promise<void> {
  const self = model.unit.name;
  const alarms = new Set((await api.status()).errors.flatMap((error) => /alarm:(\w+)/.exec(error)?.[1] ?? []));
  if (alarms.delete("NOSPACE")) {
    // One at a time, since a member serves nobody while it defragments.
    const units = (await model.goalStateIfKnown())?.plannedUnits ?? [self];
    const defrags = units.map((unit) => `juju run ${unit} defrag --wait=20m`);
    const mend = [`juju run ${self} compact --wait=20m`, ...defrags, `juju run ${self} alarm-disarm`].join(" && ");
    found({ cause: "etcd has reached its quota and takes no writes (alarm NOSPACE)", mend });
  }
  for (const alarm of alarms)
    found({ cause: `etcd has raised the alarm ${alarm}`, look: `juju run ${self} alarm-list` });
}
