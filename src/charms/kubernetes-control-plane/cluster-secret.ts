import { blocked, waiting } from "../../juju/index.ts";
import { LOWER_ALPHANUMERIC, randomText } from "../../machine/random.ts";
import type { ControlPlane } from "./declarations.ts";

export interface ClusterSecret {
  readonly name: string;
  /** Signs service-account tokens. A new one would void every token that pods hold. */
  readonly signingKey: string;
}

const LABEL = "cluster";
const VERSION = "1";

/** The cluster's name and key are made once, and live in an application's secret, which outlasts all its units. */
export async function keepClusterSecret({ model, host, relations, log }: ControlPlane): Promise<ClusterSecret> {
  const isLeader = await model.unit.isLeader();
  const stored = await model.secrets.read({ label: LABEL });
  if (stored) {
    const { version, name, "signing-key": signingKey } = stored;
    if (version !== VERSION || !name || !signingKey) {
      throw blocked(`The ${LABEL} secret is damaged or from a newer charm: restore it, or refresh`);
    }
    if (isLeader) await relations.peer.share({ "cluster-name": name });
    return { name, signingKey };
  }

  if ((await relations.peer.shared())["cluster-name"]) {
    throw blocked(`The ${LABEL} secret is missing: restore it, since a new key would void all service-account tokens`);
  }
  if (isLeader) {
    const name = `kubernetes-${randomText(host, 32, LOWER_ALPHANUMERIC)}`;
    await model.secrets.put(LABEL, { version: VERSION, name, "signing-key": host.generateKey("rsa-2048") });
    await relations.peer.share({ "cluster-name": name });
    log.info("Created the cluster's name and signing key");
  }
  // Even the leader waits for the next hook: should this one not commit, the key will never have existed.
  throw waiting("Waiting for the cluster's signing key");
}
