import { debugAction } from "../../../juju/debug.ts";
import { cisBenchmark } from "../../../kubernetes/cis/action.ts";
import { FSTAB } from "../../../machine/fstab.ts";
import { tolerate } from "../api.ts";
import { BACKUP_SERVICE } from "../backups/schedule.ts";
import { localMember } from "../daemon.ts";
import type { Etcd } from "../declarations.ts";
import { doctorActions } from "../doctor.ts";
import { CONFIG, UNIT } from "../paths.ts";
import { finish } from "../python/way-back.ts";
import { packageClientCredentials } from "./credentials.ts";
import { alarmDisarm, alarmList, compact, defrag, health, snapUpgrade } from "./maintenance.ts";
import { recoverQuorum } from "./recover-quorum.ts";
import { restore } from "./restore.ts";
import { snapshot } from "./snapshot.ts";

export const actions = {
  ...doctorActions,
  health,
  "alarm-list": alarmList,
  "alarm-disarm": alarmDisarm,
  compact,
  defrag,
  snapshot,
  restore,
  "recover-quorum": recoverQuorum,
  "package-client-credentials": packageClientCredentials,
  "finish-migration": finish,
  "snap-upgrade": snapUpgrade,
  "cis-benchmark": cisBenchmark("etcd"),
  debug: debugAction<Etcd>({
    services: [UNIT, BACKUP_SERVICE],
    files: [CONFIG, FSTAB],
    facts: {
      status: ({ host }) => localMember(host)?.api.status().catch(tolerate),
      members: ({ host }) => localMember(host)?.api.members().catch(tolerate),
    },
  }),
};
