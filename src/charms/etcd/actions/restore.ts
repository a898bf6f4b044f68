import { ActionFailure, type ActionResults, defineAction, param, requireLeader } from "../../../juju/index.ts";
import { packDirectory, withUnpacked } from "../../../machine/archive.ts";
import { digestOf } from "../../../machine/digest.ts";
import type { Host } from "../../../machine/host.ts";
import { UBUNTU_HOME } from "../../../machine/paths.ts";
import { isServing, tolerate } from "../api.ts";
import { readConfig } from "../config.ts";
import { localMember } from "../daemon.ts";
import { findData, freeSpace } from "../data.ts";
import { stageDatabase, stagedData } from "../database.ts";
import type { Etcd } from "../declarations.ts";
import { newToken } from "../founding.ts";
import { installEtcd } from "../install.ts";
import { runMember } from "../member.ts";
import { COMMON, DEFAULT_DATA } from "../paths.ts";
import { restoreOrder } from "../restoring.ts";
import { checkSeat, describeSeat } from "../seat.ts";
import { mountVolume } from "../volume.ts";
import { requireCluster } from "./replacing.ts";
import { saveSnapshot } from "./snapshot.ts";
import { directoryParam } from "./support.ts";

/** Where a snapshot has it, and where an archive of a data directory does. */
const DATABASES = ["db", "member/snap/db"];
const MOST_MEMBERS = 1000;

export const restore = defineAction({
  description:
    "Replace all of the cluster's keys with those in the `snapshot` resource, after checking it. The other units then rejoin by themselves. Run it on the leader.",
  params: {
    target: directoryParam("The directory for the archive of the present keys.", UBUNTU_HOME),
    "skip-backup": param.boolean({
      description: "Whether to do without that archive. Each member's data is set aside on its machine in any case.",
      default: true,
    }),
  },
  reconcile: true,
  async run(context: Etcd, { params, progress }) {
    const { host, model, need } = context;
    await requireLeader(context);
    const archive = await model.resource("snapshot");
    if (!archive) {
      throw new ActionFailure(`The snapshot is missing or empty: juju attach-resource ${model.app.name} snapshot=FILE`);
    }
    const { token: replaces } = await requireCluster(context);
    await need(installEtcd);
    const dataDir = (await need(mountVolume)) ?? findData(host, readConfig(host)) ?? DEFAULT_DATA;
    const seat = await describeSeat(context, newToken(host), dataDir);
    checkSeat(context, seat);

    await progress("Checking the snapshot");
    const revision = Number((await localMember(host)?.api.status().catch(tolerate))?.header.revision ?? 0);
    // A full disk would stop the member that still serves.
    const limits = { mostBytes: Math.floor((await freeSpace(host, COMMON)) / 3), mostMembers: MOST_MEMBERS };
    const isBumped = await withUnpacked(host, archive, limits, (directory) => {
      const database = DATABASES.find((name) => host.files.stat(`${directory}/${name}`)?.kind === "file");
      if (!database) throw new ActionFailure("The archive holds no database: use one from the snapshot action");
      return stageDatabase(host, `${directory}/${database}`, seat, revision);
    });
    const backup = params["skip-backup"]
      ? undefined
      : await backUp(host, params.target).catch((error) => {
          host.files.remove(stagedData(seat));
          throw error;
        });

    await progress("Replacing the cluster");
    restoreOrder(context).write({ replaces, token: seat.token, dataDir });
    await need(runMember);
    const warning = isBumped
      ? ""
      : " Revisions have gone back: restart every Kubernetes daemon, the API servers first.";
    return { result: `Restored. The other units rejoin by themselves.${warning}`, ...(backup && { backup }) };
  },
});

/** A snapshot if the member serves, and else its files. `restore` takes either. */
async function backUp(host: Host, target: string): Promise<ActionResults> {
  const member = localMember(host);
  const dataDir = findData(host, member?.config);
  if (!member || !dataDir) return { error: "This unit has no data to back up" };

  const stamp = host.clock.now().toISOString().slice(0, 19).replace(/[-:]/g, "").replace("T", "-");
  const path = `${target}/etcd-data-${stamp}.tar.gz`;
  if (await isServing(host, member.identity, member.config.localServer)) await saveSnapshot(host, member.config, path);
  else await packDirectory(host, dataDir, ["./member"], { path, owner: host.files.stat(UBUNTU_HOME) });
  return { path, sha256sum: await digestOf(host, path) };
}
