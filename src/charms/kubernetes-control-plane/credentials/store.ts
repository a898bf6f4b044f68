import { TokenStore } from "../../../kubernetes/tokens/store.ts";
import { runApiServer } from "../api-server/server.ts";
import type { ControlPlane } from "../declarations.ts";

export async function openTokenStore(context: ControlPlane): Promise<TokenStore> {
  return new TokenStore(context, await context.need(runApiServer));
}
