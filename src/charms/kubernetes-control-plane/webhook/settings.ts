import type { Server } from "../../../net/url.ts";
import type { KeyPair } from "../../../pki/certificate.ts";
import type { User } from "./token-index.ts";

/** What the charm tells the webhook. The two are always of one release. */
export interface WebhookSettings {
  readonly listen: Server;
  /** Paths, so that a renewal needs no restart. */
  readonly tlsFiles: KeyPair;
  readonly apiUrl: string;
  readonly ca: string;
  /** This unit's way in while the store cannot be read, which reading the store itself depends on. */
  readonly bootstrap: { readonly token: string; readonly user: string };
  /** From a file that older charms left. */
  readonly staticTokens?: readonly { readonly token: string; readonly user: User }[];
  /** Where to ask about tokens that the cluster does not know, and what to trust there besides `ca` and the machine's roots. */
  readonly upstream?: { readonly url: string; readonly trusted: readonly string[] };
}
