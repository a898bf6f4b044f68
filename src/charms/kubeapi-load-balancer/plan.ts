import type { BalancerRequest } from "../../interfaces/loadbalancer.ts";
import { type Server, uniqueServers } from "../../net/url.ts";
import type { Balancer } from "./declarations.ts";
import { EXPORTER, STATUS_SERVER } from "./nginx/config.ts";

export interface Plan {
  /** The backends of each port to listen on. */
  readonly frontends: ReadonlyMap<number, readonly Server[]>;
  readonly refusals: ReadonlyMap<BalancerRequest, string>;
}

const PROTOCOLS = ["tcp", "http", "https"];
const RESERVED_PORTS = [22, STATUS_SERVER.port, EXPORTER.port];

export async function readPlan({ relations }: Balancer) {
  const found = await relations["lb-consumers"].requests();
  const requests = await Promise.all(
    found.map(async (request) => ({ ...request, app: (await request.relation.appName()) ?? "" })),
  );
  return { requests, ...planFrontends(requests) };
}

/** A port goes to the application that asks first. Pooling two would send one cluster's requests to another. */
export function planFrontends(requests: readonly (BalancerRequest & { readonly app: string })[]): Plan {
  const frontends = new Map<number, Server[]>();
  const holders = new Map<number, string>(RESERVED_PORTS.map((port) => [port, "the machine itself"]));
  const refusals = new Map<BalancerRequest, string>();

  for (const request of requests) {
    const { app, protocol, ports, backends } = request;
    const [taken] = ports.find(([port]) => (holders.get(port) ?? app) !== app) ?? [];
    if (!PROTOCOLS.includes(protocol)) refusals.set(request, `only ${PROTOCOLS.join(", ")} can be balanced`);
    else if (taken) refusals.set(request, `port ${taken} is taken by ${holders.get(taken)}`);
    if (refusals.has(request)) continue;

    for (const [listen, port] of ports) {
      holders.set(listen, app);
      frontends.set(
        listen,
        uniqueServers([...(frontends.get(listen) ?? []), ...backends.map((address) => ({ address, port }))]),
      );
    }
  }
  return { frontends: new Map([...frontends].sort(([a], [b]) => a - b)), refusals };
}
