import { defineCharm, endpoint, option } from "../../src/juju/index.ts";
import { act, allActive, restartsIn, up } from "./support.ts";

/** Publishes the JSON of its one option. */
const neighbour = defineCharm({
  name: "neighbour",
  summary: "A DNS provider and a reverse proxy",
  description: "For tests.",
  options: { offer: option.string({ description: "A databag.", default: "{}", parse: JSON.parse }) },
  provides: { dns: endpoint({ interface: "kube-dns" }) },
  requires: { proxy: endpoint({ interface: "http" }) },
  steps: [
    async ({ relations, options }) => {
      for (const { ownUnit } of await relations.dns.relations()) ownUnit.update(options.offer);
    },
  ],
});

export const NOTHING = { restarts: [], runs: 0, writes: [] };

/** A cluster with a `neighbour` beside it, and ways to change it that resolve to what the change led to. */
export async function watchedCluster() {
  const cluster = await up({ cp: 2, w: 2, seed: 5 });
  await act(cluster, cluster.leaderOf("cp"), "get-recovery-key");
  await allActive(cluster);
  cluster.model.deploy(neighbour);

  /** What `change` leads to: restarts, runs of the snap, and writes to the API as `unit METHOD name`, but for locks and receipts. */
  async function effectsOf(change) {
    const runs = cluster.daemons.addons.runs.length;
    await change();
    const hooks = await cluster.settle();
    const writes = hooks.flatMap(({ unit, requests }) =>
      requests
        .filter(({ method, url }) => method !== "GET" && /\/apis?\//.test(url) && !/juju-addons|\/leases/.test(url))
        .map(({ method, url }) => `${unit} ${method} ${new URL(url).pathname.split("/").at(-1)}`),
    );
    return { restarts: restartsIn(hooks).sort(), runs: cluster.daemons.addons.runs.length - runs, writes };
  }

  const configure = (app, values) => effectsOf(() => cluster.model.configure(app, values));
  const reset = (app, ...names) => effectsOf(() => cluster.model.configure(app, {}, { reset: names }));
  const check = (app) => effectsOf(() => cluster.model.fire(cluster.leaderOf(app), "update-status"));
  const leaderStatus = (app) => cluster.statusOf(cluster.leaderOf(app));
  return { cluster, effectsOf, configure, reset, check, leaderStatus };
}
