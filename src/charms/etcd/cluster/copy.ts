/** What a unit that is being removed can find out about its copy of the data. Whatever it cannot counts against leaving. */

import { ELECTION_MS, tolerate } from "../../../interfaces/etcd-client.ts";
import { blocked, onSetback, type Unmet } from "../../../juju/index.ts";
import { isSetUp } from "../../../machine/daemon.ts";
import { PUBLIC } from "../../../machine/files.ts";
import type { Host } from "../../../machine/host.ts";
import { poll } from "../../../machine/poll.ts";
import { invocationOf, journalOf, lastWords, stateOf } from "../../../machine/systemd.ts";
import { trialOf } from "../../../machine/trial.ts";
import { currentCharter } from "../adopt/settings.ts";
import { V2Api, v2KeysOn } from "../adopt/v2-api.ts";
import { readConfig } from "../daemon/config.ts";
import { findData } from "../daemon/data.ts";
import { memberNameOf } from "../daemon/identity.ts";
import { type LocalMember, localMember } from "../daemon/unit.ts";
import type { Etcd } from "../declarations.ts";
import { CONFIG, UNIT } from "../paths.ts";
import { stagedData } from "./database.ts";
import { surveyVoters } from "./quorum.ts";

const START_MS = 30_000;

/** Not of data that was set aside, that an earlier unit left, or that this one has already given up. */
export function hasCopy({ host, model }: Etcd): boolean {
  const config = readConfig(host);
  if (config && !config.isPythons && config.name !== memberNameOf(model.unit.name)) return false;
  const isThere = findData(host, config) || (config && host.files.stat(stagedData(config)));
  return !!isThere && (isSetUp(host, UNIT) || !!localMember(host));
}

/** etcd exits once it is removed, and at every start after that. It may no longer know of any member to ask. */
export const saysRemoved = async (host: Host): Promise<boolean> =>
  (await journalOf(host, UNIT)).some((line) => line.includes("has been permanently removed from the cluster"));

/** Starts a member that is stopped or hangs. It stays silent if it cannot start, or finds no quorum. */
export async function rouse(host: Host, { api }: LocalMember): Promise<"up" | "removed" | "silent"> {
  const look = async () => ((await api.versions()) ? "up" : (await saysRemoved(host)) && "removed");
  const state = invocationOf(host, UNIT) && (await poll(host.clock, ELECTION_MS, look));
  if (state) return state;
  const start = async () => {
    await host.run("systemctl", ["restart", UNIT]);
    return poll(host.clock, START_MS, look);
  };
  return (await start()) ?? (await onLastGoodConfig(host, start)) ?? "silent";
}

/** A hook may have been killed as it tried a config that crashes etcd, and no step runs any more to take that back. */
async function onLastGoodConfig<T>(host: Host, start: () => Promise<T | undefined>): Promise<T | undefined> {
  const [good, tried] = [trialOf(host, UNIT).read()?.noted, host.files.read(CONFIG)];
  if (!good || !tried || good === tried) return undefined;
  const { state, restarts } = await stateOf(host, UNIT);
  if (state !== "failed" && restarts === 0) return undefined;

  host.files.write(CONFIG, good, PUBLIC);
  await host.run("systemctl", ["reset-failed", UNIT]);
  const result = await start();
  if (!result) host.files.write(CONFIG, tried, PUBLIC);
  return result;
}

export async function silence({ host, model }: Etcd): Promise<Unmet> {
  const look = `juju exec --unit ${model.unit.name} -- journalctl --lines=50 --unit=${UNIT}`;
  const cause =
    "this member may have the only copy of etcd's data, and does not answer: it cannot start, or has no quorum";
  return blocked(`${cause} (${await lastWords(host, UNIT)})`, { look });
}

/** Whether nothing was ever written to it. A revision never goes back, whatever is deleted. */
export async function isBlank({ api }: LocalMember): Promise<boolean> {
  if ((await api.statusIfUp())?.header.revision !== "1") return false;
  return !(await v2KeysOn(api))?.length;
}

/**
 * What the cluster says, if it has a quorum: whether this member is still one of its voters, and whether a voter whose
 * unit stays has every write. That one holds its own removal in turn.
 */
export async function askCluster(context: Etcd, member: LocalMember) {
  const { model, relations } = context;
  const { api, config } = member;
  const successors = (await model.goalStateIfKnown())?.successors;
  // A unit with no peers has left their relation before its first hook.
  const charter = await currentCharter(context).catch(onSetback(() => undefined));
  const servers = [
    api.server,
    ...(await relations.cluster.knownServers()),
    ...(await relations.cluster.unseenServers()),
  ];

  async function overV3() {
    const speaker = await api.firstWithQuorum(servers, charter?.clusterId);
    const isSeated = (await speaker.members()).some(({ name, isLearner }) => name === config.name && !isLearner);
    const { reliable } = await surveyVoters(context, { ...member, api: speaker });
    return { isSeated, isCopied: reliable.length > 0 && successors?.length !== 0 };
  }
  // The last removal that it takes part in has to be committed by those that stay, which brings them up to date.
  async function overV2() {
    if (!config.isPythons || !(await api.health())?.hasQuorum) return undefined;
    const others = (await new V2Api(api).members()).filter(({ name }) => name !== config.name);
    return {
      isSeated: true,
      isCopied: others.some(({ name }) => successors?.map(memberNameOf).includes(name) ?? true),
    };
  }
  return (await overV3().catch(tolerate)) ?? overV2().catch(tolerate);
}
