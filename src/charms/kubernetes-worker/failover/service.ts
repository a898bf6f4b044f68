import { ensureDaemon } from "../../../machine/daemon.ts";
import { programDaemon, removeProgram } from "../../../machine/program.ts";
import { onLoopback, type Server } from "../../../net/url.ts";
import type { Worker } from "../declarations.ts";
import type { FailoverSettings } from "./settings.ts";

export const FAILOVER = "api-failover";
export const UNIT = "cdk.api-failover.service";

/** Every API server's certificate names loopback, so TLS verifies through the proxy. */
export const FAILOVER_SERVER: Server = onLoopback(16443);

export async function ensureFailover(
  { host, model }: Worker,
  upstream: Omit<FailoverSettings, "listen">,
): Promise<void> {
  const settings: FailoverSettings = { listen: FAILOVER_SERVER, ...upstream };
  await ensureDaemon(
    host,
    programDaemon(host, model.charmDir, {
      name: FAILOVER,
      unit: UNIT,
      description: "Kubernetes API failover",
      settings,
    }),
  );
}

export function retireFailover({ host }: Worker): Promise<void> {
  return removeProgram(host, FAILOVER, UNIT);
}
