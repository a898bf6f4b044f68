import { createPrivateKey } from "node:crypto";
import { blocked, ranPython, waiting } from "../../../juju/index.ts";
import { LOWER_ALPHANUMERIC, randomText } from "../../../machine/random.ts";
import type { ControlPlane } from "../declarations.ts";
import { SIGNING_KEY } from "../paths.ts";

export interface ClusterSecret {
  readonly name: string;
  /** Signs service-account tokens. A new one would void every token that pods hold. */
  readonly signingKey: string;
}

const LABEL = "cluster";
const VERSION = "1";

/** Where Python charms before 1.29 kept the two. The path is the setting's name. */
export const LEADER_SETTINGS = { name: "cluster_tag", signingKey: SIGNING_KEY };

/** The cluster's name and key are made once, and live in an application's secret, which outlasts all its units. */
export async function keepClusterSecret(context: ControlPlane): Promise<ClusterSecret> {
  const { model, relations } = context;
  const stored = await readClusterSecret(context);
  if (!stored) return adoptOrCreate(context);

  const inPeerData = (await relations.peer.shared())["service-account-key"];
  if (inPeerData && inPeerData !== stored.signingKey) {
    throw blocked(
      `A Python charm made another signing key: run finish-migration to drop it, or remove the ${LABEL} secret to adopt it`,
    );
  }
  if (await model.unit.isLeader()) await relations.peer.share({ "cluster-name": stored.name });
  return stored;
}

export async function readClusterSecret({ model }: ControlPlane): Promise<ClusterSecret | undefined> {
  const stored = await model.secrets.read({ label: LABEL });
  if (!stored) return undefined;
  const { version, name, "signing-key": signingKey } = stored;
  if (version !== VERSION || !name || !signingKey) {
    throw blocked(`The ${LABEL} secret is damaged or from a newer charm: restore it, or refresh`);
  }
  return { name, signingKey };
}

/** A follower makes nothing. While a Python unit leads, it runs on that one's copies. */
async function adoptOrCreate(context: ControlPlane): Promise<ClusterSecret> {
  const { model, host, relations, log } = context;
  const { name, signingKey } = await inherit(context);
  if (!signingKey && (name || (ranPython(context) && host.files.stat(SIGNING_KEY)))) {
    throw blocked(`The ${LABEL} secret is missing: restore it, since a new key would void all service-account tokens`);
  }
  if (await model.unit.isLeader()) {
    const content = {
      name: name ?? `kubernetes-${randomText(host, 32, LOWER_ALPHANUMERIC)}`,
      "signing-key": signingKey ?? host.generateKey("rsa-2048"),
    };
    await model.secrets.put(LABEL, { version: VERSION, ...content });
    await relations.peer.share({ "cluster-name": content.name });
    log.info(`${signingKey ? "Adopted" : "Created"} the cluster's name and signing key`);
  }
  if (name && signingKey) return { name, signingKey };
  // Even the leader waits for the next hook: should this one not commit, what it made will never have existed.
  throw waiting("Waiting for the cluster's signing key");
}

async function inherit({ model, relations }: ControlPlane): Promise<Partial<ClusterSecret>> {
  const shared = await relations.peer.shared();
  const older = async (key: string) => (await model.app.leaderSettings.read())[key];
  const signingKey = shared["service-account-key"] ?? (await older(LEADER_SETTINGS.signingKey));
  try {
    if (signingKey) createPrivateKey(signingKey);
  } catch {
    throw blocked(`The Python charm's service-account-key is not a key: set it in the peer data from ${SIGNING_KEY}`);
  }
  return { name: shared["cluster-name"] ?? (await older(LEADER_SETTINGS.name)), signingKey };
}
