/**
 * 3.4 notes how far it has applied its log only when a key is written. So on its first start 3.5 applies later changes of
 * members again, and from 3.5.26 on it then records those that joined last as removed. It never reads that record, but 3.6
 * does, and tells them so, whereupon they shut down.
 */
import { SetupError } from "../../machine/command.ts";
import type { Host } from "../../machine/host.ts";
import type { LocalMember } from "./daemon.ts";
import { SLOW } from "./data.ts";
import { insist } from "./retry.ts";

/** For a member that is about to leave 3.4. */
export const preventFalseRemovals = ({ clock }: Host, { api }: LocalMember): Promise<void> =>
  insist(clock, "write to etcd before its upgrade", () => api.touch());

/** No tool of etcd's shows the record. In the database it is the member's id, in hexadecimal, and then that word. */
export async function hasFalseRemovals(host: Host, { config }: LocalMember, ids: readonly string[]): Promise<boolean> {
  const records = ids.map((id) => `--regexp=${BigInt(id).toString(16)}removed`);
  const args = ["--quiet", "--text", "--fixed-strings", ...records, `${config.dataDir}/member/snap/db`];
  const { code, stderr } = await host.run("grep", args, SLOW);
  if (code > 1) throw new SetupError(`Cannot read this member's database: ${stderr.trim()}`);
  return code === 0;
}
