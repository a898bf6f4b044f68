/** What the consumers ask to have balanced, and whether any of it answers. */

import type { BalancerRequest } from "../../interfaces/loadbalancer.ts";
import { probe } from "../../juju/doctor/probe.ts";
import { observe, waiting } from "../../juju/index.ts";
import { some } from "../../machine/messages.ts";
import { httpsUrl, joinHostPort, type Server, uniqueServers } from "../../net/url.ts";
import { findOwnAddresses, obtainCertificates } from "./certificates.ts";
import type { Balancer } from "./declarations.ts";
import { EXPORTER, STATUS_SERVER } from "./nginx/config.ts";

/** As long as nginx gives a backend. */
const TIMEOUT_MS = 2000;
const PROTOCOLS = ["tcp", "http", "https"];
const RESERVED_PORTS = [22, STATUS_SERVER.port, EXPORTER.port];

export async function readPlan({ relations, need }: Balancer) {
  const found = await relations["lb-consumers"].requests();
  const requests = await Promise.all(
    found.map(async (request) => ({ ...request, app: (await request.relation.appName()) ?? "" })),
  );
  const { frontends, refusals } = planFrontends(requests);
  const { all } = await need(findOwnAddresses);
  const isHere = (listen: number) => (server: Server) => server.port === listen && all.includes(server.address);
  /** A backend on this machine has these ports itself, or is about to. It answers whoever comes to them. */
  const ceded = [...frontends].flatMap(([port, backends]) => (backends.some(isHere(port)) ? port : []));
  for (const port of ceded) frontends.delete(port);
  return { requests, frontends, refusals, ceded };
}

/** The backends of each port. It goes to the application that asks first: pooling two would mix two clusters up. */
export function planFrontends(requests: readonly (BalancerRequest & { readonly app: string })[]) {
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

/** No other step needs this, since a control plane starts only once it has been given the balancer's address. */
export async function requireBackend(context: Balancer): Promise<void> {
  const { host, need } = context;
  const backends = uniqueServers([...(await need(readPlan)).frontends.values()].flat());
  const { ca } = await need(obtainCertificates);
  async function doesAnyAnswer(): Promise<boolean> {
    for (const backend of backends) {
      const { trouble } = await probe(host, { url: `${httpsUrl(backend)}/livez`, tls: { ca }, timeoutMs: TIMEOUT_MS });
      // What is only passed through need not speak TLS or HTTP.
      if (trouble?.kind !== "silent" || /EPROTO|SSL|Parse Error/.test(trouble.reason)) return true;
    }
    return false;
  }
  if (backends.length === 0 || (await observe(context, { on: ["backends", backends], isVital: true }, doesAnyAnswer)))
    return;
  const cause = `Waiting for a backend to answer: ${some(backends.map(joinHostPort))}`;
  throw waiting(cause, { code: "no-backend", subject: "backends" });
}
