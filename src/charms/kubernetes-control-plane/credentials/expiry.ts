import type { TokenStore } from "../../../kubernetes/tokens/store.ts";
import { hasExpired } from "../../../kubernetes/tokens/token.ts";
import type { ControlPlane } from "../declarations.ts";

/** Only tidying: the webhook refuses a token from the moment that it expires. */
export async function revokeExpired({ host }: ControlPlane, store: TokenStore): Promise<void> {
  for (const token of store.all()) if (hasExpired(token, host.clock.now())) await store.revoke(token, "it has expired");
}
