import * as v from "valibot";
import { ActionFailure, defineAction, param, readJson } from "../../../juju/index.ts";
import type { Host } from "../../../machine/host.ts";
import { readHttpsUrls } from "../../../net/url.ts";
import { EtcdApi, tolerate } from "../api.ts";
import type { Etcd } from "../declarations.ts";
import { etcdctl, flagsToReach } from "../etcdctl.ts";
import { requireMember } from "./support.ts";

/** etcdctl's own five seconds are too few for a large database. */
const PATIENT = "--command-timeout=20m";

async function ask(goal: string, host: Host, ...args: string[]) {
  return { output: await etcdctl(goal, host, [...flagsToReach(requireMember(host).config), ...args]) };
}

export const alarmList = defineAction({
  description: "List the cluster's alarms. The output is empty if there are none.",
  run: ({ host }: Etcd) => ask("list the alarms", host, "alarm", "list"),
});

export const alarmDisarm = defineAction({
  description: "Clear the cluster's alarms. One whose cause remains is raised again.",
  reconcile: true,
  run: ({ host }: Etcd) => ask("clear the alarms", host, "alarm", "disarm"),
});

export const defrag = defineAction({
  description: "Give this member's unused space back. It serves nobody meanwhile, so take the units one at a time.",
  run: ({ host }: Etcd) => ask("defragment the member", host, PATIENT, "defrag"),
});

const endpointStatus = v.tuple([v.object({ Status: v.object({ header: v.object({ revision: v.number() }) }) })]);

export const compact = defineAction({
  description: "Discard the history of all keys before a revision, on every member.",
  params: {
    revision: param.string({
      description: "The oldest revision to keep. Empty stands for the current one.",
      default: "",
      orInteger: true,
      parse(text) {
        if (!/^([1-9]\d*)?$/.test(text)) throw new Error(`"${text}" is not a revision (such as 1042)`);
        return text;
      },
    }),
    physical: param.boolean({ description: "Whether to wait until the history is off the disk.", default: false }),
  },
  async run({ host }: Etcd, { params }) {
    const revision = params.revision || (await currentRevision(host));
    return ask("compact the history", host, PATIENT, "compaction", `--physical=${params.physical}`, revision);
  },
});

async function currentRevision(host: Host): Promise<string> {
  const { output } = await ask("find the current revision", host, "endpoint", "status", "--write-out=json");
  const [member] = readJson(endpointStatus, output) ?? [];
  if (!member) throw new ActionFailure("etcdctl did not tell the current revision: pass one");
  return `${member.Status.header.revision}`;
}

export const health = defineAction({
  description: "Show which members can serve a consistent read. It fails if none can.",
  async run({ host }: Etcd) {
    const { api, identity } = requireMember(host);
    const members = await api.members().catch(tolerate);
    if (!members) throw new ActionFailure("This unit's member does not answer: see juju status");

    const lines: string[] = [];
    let healthy = 0;
    for (const { ID, clientURLs } of members) {
      const [server] = readHttpsUrls(clientURLs);
      const isHealthy = server && (await new EtcdApi(host, identity, server).hasQuorum());
      if (isHealthy) healthy++;
      // Scripts look for the words of `etcdctl cluster-health`.
      const state = isHealthy ? "healthy: got healthy result" : "unhealthy: got no healthy result";
      lines.push(
        `member ${BigInt(ID).toString(16)} is ${state} from ${clientURLs[0] ?? "a member that never started"}`,
      );
    }
    const verdict = healthy === members.length ? "healthy" : healthy > 0 ? "degraded" : "unavailable";
    const output = [...lines, `cluster is ${verdict}`].join("\n");
    if (healthy === 0) throw new ActionFailure(output);
    return { output };
  },
});

export const snapUpgrade = defineAction({
  description: "Retired. It moved a unit from the etcd package to the snap, which is all that this charm runs.",
  params: { "use-resource": param.boolean({ description: "Retired with the action.", default: false }) },
  run() {
    throw new ActionFailure("snap-upgrade is retired: etcd is a snap already. To upgrade it, set the channel option");
  },
});
