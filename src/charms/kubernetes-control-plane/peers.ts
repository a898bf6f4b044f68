import * as v from "valibot";
import { endpoint, Peers, readJson } from "../../juju/index.ts";
import { readHttpsUrl } from "../../net/url.ts";

/** See docs/reference/stored-state.md. The Python charm keeps the signing key in `service-account-key`, which is never written here. */
type Shared =
  | ("cluster-name" | "service-account-key" | "tokens-marker" | "core-dns.v1" | "admins.v1" | "campaign.v1")
  | ("service-cidr" | "service-cidr-widened" | "api-service-address")
  | ("keyring.v1" | "keyring-cursor.v1" | "history-purging.v1" | "history-purged.v1" | VaultClaim)
  | ("signing-keys.v1" | "bootstrap-tokens.v1" | "store-keys.v1" | "tokens-to-seal.v1")
  | ("recovery-key.v1" | "restored-keys.v1" | "restored-tokens.v1" | "revoked-tokens.v1");
type Own =
  | ("api-url" | "api-run" | "api-restored.v1" | "keyring-loaded.v1" | "signing-keys-loaded.v1" | VaultClaim)
  | ("kubelet-user" | "tokens-in-use" | "store-keys-loaded.v1" | "revoked-tokens.v1" | "release.v1" | "progress.v1");
type VaultClaim = "encryption-key-id" | "encryption-stage";

const readPeer = (unit: string, data: Partial<Record<Own, string>>) => ({
  unit,
  data,
  /** Set once its API server has been ready. */
  apiServer: readHttpsUrl(data["api-url"] ?? ""),
  /** The names of the token Secrets that its daemons run on. */
  tokensInUse: readJson(v.array(v.string()), data["tokens-in-use"]) ?? [],
});

export type Peer = ReturnType<typeof readPeer>;

export const controlPlanePeers = endpoint(
  { interface: "kubernetes-control-plane-peer" },
  (bound) => new Peers<Shared, Own, Peer>(bound, readPeer),
);
