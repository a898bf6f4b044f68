/** A member's database lags behind its log, most of all after a power cut. */
import { runTo, SetupError } from "../../machine/command.ts";
import type { Host } from "../../machine/host.ts";
import { withScratchAt } from "../../machine/scratch.ts";
import { lastWords, systemctl } from "../../machine/systemd.ts";
import { requireRoom, SLOW } from "./data.ts";
import { COMMON } from "./paths.ts";

const ETCD = "/snap/etcd/current/bin/etcd";
const REPLAY = "etcd-replay.service";

/**
 * Lends `work` a database with every write that the stopped member in `dataDir` knew to be committed. A copy of the
 * member applies them, as a cluster of one. That still has the old cluster's id, so it gets no port and no certificate.
 */
export async function withReplayed<T>(host: Host, dataDir: string, work: (database: string) => Promise<T>): Promise<T> {
  // A hook that was killed may have left it running.
  await host.run("systemctl", ["stop", REPLAY]);
  return withScratchAt(host, `${COMMON}/replay`, async (copy) => {
    await requireRoom(host, `${dataDir}/member`, copy);
    await runTo("copy the data", host, ["cp", "--archive", `${dataDir}/member`, `${copy}/member`], SLOW);
    // etcd notifies systemd once it has committed a write of its own, and so applied all before it.
    const service = [`--unit=${REPLAY}`, "--collect", "--service-type=notify", "--property=TimeoutStartSec=20min"];
    const place = [
      `--working-directory=${copy}`,
      // etcd before 3.5 runs there only if it is told that it is there.
      ...(process.arch === "arm64" ? ["--setenv=ETCD_UNSUPPORTED_ARCH=arm64"] : []),
    ];
    const flags = [
      "--force-new-cluster",
      `--data-dir=${copy}`,
      "--listen-peer-urls=unix://peer:0",
      "--listen-client-urls=unix://client:0",
      "--advertise-client-urls=unix://client:0",
    ];
    const { code, stderr } = await host.run("systemd-run", [...service, ...place, ETCD, ...flags], SLOW);
    if (code !== 0) throw new SetupError(`Cannot read this member's log: ${(await lastWords(host, REPLAY)) || stderr}`);
    await systemctl(host, "stop", REPLAY);
    return work(`${copy}/member/snap/db`);
  });
}
