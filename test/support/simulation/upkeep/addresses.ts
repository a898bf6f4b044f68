import assert from "node:assert/strict";
import { readHttpsUrl } from "../../../../src/net/url.ts";
import { RULES } from "../../../../src/partners/etcd-peers.ts";
import { bootAt } from "../../world/moves.ts";

export const operations = {
  /** Some or all of etcd's machines boot with addresses that are new, or each with the next one's. */
  moveEtcd(run, [a, b, c]) {
    const { cluster, model } = run;
    // A unit that is being removed runs no steps, and so would never tell where it is.
    if (run.living("etcd").length < cluster.unitsOf("etcd").length) return undefined;
    const units = run.running("etcd").filter((_, n) => a % 2 === 0 || (b >> n) % 2 === 1);
    if (units.length === 0) return undefined;
    const addressFor = (n) => {
      if (c % 3 === 0) return model.view.unit(units[(n + 1) % units.length]).address;
      return cluster.ipv6 ? `fd00::${run.story.length + 1}:${n + 1}` : `10.0.${run.story.length + 1}.${n + 1}`;
    };
    const addresses = Object.fromEntries(units.map((unit, n) => [unit, addressFor(n)]));
    bootAt(cluster, addresses);
    return `boot ${units.map((unit) => `${unit} at ${addresses[unit]}`).join(", ")}`;
  },
};

export function check({ cluster, model }) {
  const listed = cluster.daemons.etcd.clusters.at(-1).voters.map(({ peerURLs }) => readHttpsUrl(peerURLs[0]).address);
  const actual = model.view.units("etcd").map(({ address }) => address);
  assert.deepEqual(listed.sort(), actual.sort(), "A member is listed at an old address");
  for (const host of cluster.hostsOf("etcd")) assert.ok(!host.disk.read(RULES), "A redirect has outlasted the move");
}
