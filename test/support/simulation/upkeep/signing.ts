import assert from "node:assert/strict";
import { ServiceAccounts } from "../../world/service-accounts.ts";

/** The leader's status while a control plane is off. */
export const excused = /^waiting: Waiting for cp\/.* signing key/;

export const operations = {
  rotateSigningKey(run, [a]) {
    const [leader, revoke] = [run.cluster.leaderOf("cp"), a % 2 === 0];
    const isLiving = (host) => run.living("cp").some((unit) => run.model.host(unit) === host);
    // It takes the keys on a disk for those that the server runs on.
    const isAsOnDisk = Object.keys(run.cluster.troubles).length === 0 && run.editedFiles.length === 0;
    if (!leader || (!run.accounts && !isAsOnDisk)) return undefined;
    run.accounts ??= new ServiceAccounts(run.cluster.daemons, run.violations, isLiving);
    const isRun = run.attempt(() => run.model.runAction(leader, "rotate-signing-key", { revoke }));
    return isRun && `rotate-signing-key revoke=${revoke}`;
  },
};

/** Every API server signs with the secret's key, and there has been no other unless it was rotated. */
export async function check({ accounts, cluster, model, seen }) {
  if (!accounts) return assert.equal(seen.signingKeys.size, 1, "There was more than one signing key");
  const { content } = model.view.secrets().find(({ label }) => label === "cluster");
  assert.equal(JSON.parse(content.rotation ?? "{}").next, undefined, "A rotation of the signing key never ended");
  for (const { disk } of cluster.hostsOf("cp"))
    assert.equal(disk.read("/root/cdk/serviceaccount.key"), content["signing-key"]);
}
