import type { Server } from "../../../net/url.ts";
import type { KeyPair } from "../../../pki/certificate.ts";

/** What the charm tells the webhook. The two are always of one release. */
export interface WebhookSettings {
  readonly listen: Server;
  readonly tls: KeyPair;
  readonly apiUrl: string;
  readonly ca: string;
  /** This unit's way in while the store cannot be read, which reading the store itself depends on. */
  readonly bootstrap: { readonly token: string; readonly user: string };
}
