import { KUBECONFIGS } from "../../../src/partners/cluster.ts";
import { ETCD_DATA } from "../../../src/partners/etcd-config.ts";
import { NODES, SECRETS } from "../../../src/partners/objects.ts";
import { decodeToken } from "../../../src/partners/token-webhook.ts";

const TOKEN_FILES = [
  ...Object.values(KUBECONFIGS),
  "/root/cdk/kubecontrollermanagerconfig",
  "/root/cdk/kubeschedulerconfig",
];

function isBehind({ cluster }, known) {
  const restored = cluster.bags("etcd:cluster").etcd.applicationData["restored.v1"];
  return !!restored && JSON.parse(restored).id !== known(cluster.bags("cp:peer").cp);
}
/** From when etcd announces a restore until the control plane has finished it, which replaces every unit's tokens. */
const isRestoring = (run) => isBehind(run, ({ applicationData }) => applicationData["restored-tokens.v1"]);
/** An API server from before a restore serves nobody well. */
const isStale = (run, unit) => isBehind(run, ({ unitData }) => unitData[unit]?.["api-restored.v1"]);

/**
 * Catches a living unit losing its token, its Node or its etcd seat at the moment that it happens, since a later hook
 * would mend it. Returns every signing key that an API server ran on.
 */
export function watchForLosses(run) {
  const { model, daemons } = run.cluster;
  const living = (apps) => apps.flatMap((app) => run.living(app));
  const nodes = () => living(["cp", ...run.workerApps]);
  const seen = { signingKeys: new Set() };

  daemons.watchers.object = (path, object) => {
    if (path.startsWith(NODES)) {
      const loser = nodes().find((unit) => run.cluster.nodeNameOf(unit) === object.metadata.name);
      if (loser) run.violations.push(`${loser} lost its Node`);
    } else if (path.startsWith(SECRETS) && !run.editedTokens.has(object.metadata.name) && !isRestoring(run)) {
      const { value, user } = decodeToken(object);
      const loser = nodes().find((unit) =>
        TOKEN_FILES.some((file) => model.host(unit).disk.read(file)?.includes(value)),
      );
      if (loser) run.violations.push(`${loser} lost its token for ${user}`);
    }
  };
  daemons.watchers.member = ({ ID, name }) => {
    const loser = living(["etcd"]).find(
      (unit) => JSON.parse(model.host(unit).disk.read(ETCD_DATA) ?? "{}").member === ID,
    );
    if (loser) run.violations.push(`${loser} lost its seat as ${name}`);
  };
  daemons.watchers.signingKey = (key) => seen.signingKeys.add(key);
  return seen;
}

/**
 * Every write that etcd has acknowledged is on the machine of one of its units. A restore begins a new cluster, and no
 * history forces out a majority, so there is no excuse.
 */
export function checkNoWriteIsLost({ cluster }) {
  const etcd = cluster.daemons.etcd.clusters.findLast(({ objects }) => objects.size > 0);
  if (!etcd?.writes) return;
  const machines = cluster.hostsOf("etcd");
  const copies = etcd.voters.flatMap(({ machine, applied = 0 }) => (machines.includes(machine) ? applied : []));
  const lost = etcd.writes - Math.max(0, ...copies);
  if (lost > 0) throw new Error(`${lost} acknowledged writes were lost, with no --force and no restore`);
}

/** Catches a hook stopping the last API server that is ready, unless no other unit has ever had one. */
export function watchForOutages(run) {
  const { model, daemons } = run.cluster;
  daemons.watchers.stopping = (host) => {
    const unit = run.living("cp").find((unit) => model.host(unit) === host);
    if (!unit || !daemons.api.isReady(host) || isStale(run, unit)) return;
    if (run.cluster.hostsOf("cp").some((other) => other !== host && daemons.api.isReady(other))) return;
    const { unitData } = run.cluster.bags("cp:peer").cp;
    const known = run.living("cp").filter((other) => other !== unit && unitData[other]?.["api-url"]);
    if (known.length > 0) run.violations.push(`${unit} stopped the last API server, without waiting for ${known}`);
  };
}
