import { type Service, type Step, service } from "../../../juju/index.ts";
import { programDaemon, removeProgram } from "../../../machine/program.ts";
import { httpUrl, onLoopback, type Server } from "../../../net/url.ts";
import type { Worker } from "../declarations.ts";
import type { FailoverSettings, Upstream } from "./proxy.ts";

export const FAILOVER = "api-failover";
export const UNIT = "cdk.api-failover.service";

/** The certificate of every API server and balancer names loopback, so TLS verifies through the proxy. */
export const FAILOVER_SERVER: Server = onLoopback(16443);
const HEALTH_SERVER = onLoopback(16444);

/** It waits for no turn: its clients only reconnect, and the servers that it had may be gone. */
export function failoverTo(upstream: Step<Worker, Upstream>): Service<Worker> {
  return service<Worker>({
    name: "failover",
    unit: UNIT,
    async settings({ host, model, need }) {
      const settings: FailoverSettings = { listen: FAILOVER_SERVER, health: HEALTH_SERVER, ...(await need(upstream)) };
      const program = { name: FAILOVER, unit: UNIT, description: "Kubernetes API failover", settings };
      return { ...programDaemon(host, model.charmDir, program), probe: { url: `${httpUrl(HEALTH_SERVER)}/livez` } };
    },
  });
}

export function retireFailover({ host }: Worker): Promise<void> {
  return removeProgram(host, FAILOVER, UNIT);
}
