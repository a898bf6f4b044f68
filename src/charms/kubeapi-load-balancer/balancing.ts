import type { BalancerResponse } from "../../interfaces/loadbalancer.ts";
import { active, blocked, type OwnAddresses, ownAddresses, waiting } from "../../juju/index.ts";
import { frontAddress, publishHaResources, sharedAddresses } from "../../kubernetes/front-address.ts";
import { hasIpv6 } from "../../machine/sysctl.ts";
import { readAddresses } from "../../net/address.ts";
import { certifies } from "../../pki/certificate.ts";
import type { Identity } from "../../pki/store.ts";
import { refuseUnsafeTakeover } from "./adoption.ts";
import type { Balancer } from "./declarations.ts";
import { TLS_DIRECTORY } from "./nginx/config.ts";
import { ensureNginx, installNginx } from "./nginx/service.ts";
import { planFrontends } from "./plan.ts";

async function findOwnAddresses({ model, need }: Balancer): Promise<OwnAddresses> {
  return ownAddresses(model, "lb-consumers", await need(sharedAddresses));
}

async function readRequests({ relations }: Balancer) {
  const found = await relations["lb-consumers"].requests();
  const requests = await Promise.all(
    found.map(async (request) => ({ ...request, app: (await request.relation.appName()) ?? "" })),
  );
  return { requests, ...planFrontends(requests) };
}

export async function greetConsumers({ model, relations }: Balancer): Promise<void> {
  if (await model.unit.isLeader()) await relations["lb-consumers"].announce();
}

export async function obtainCertificates({ host, options, relations, need, report }: Balancer): Promise<Identity> {
  const addresses = await need(findOwnAddresses);
  const sans = [
    ...readAddresses([host.hostname()]),
    ...addresses.all,
    ...(await need(sharedAddresses)),
    ...options.extra_sans,
  ];
  return relations.certificates.install({ commonName: addresses.public, sans }, TLS_DIRECTORY, report);
}

/** Every unit proxies, whoever leads: a virtual address can move to any of them with no hook running. */
export async function runProxy(context: Balancer): Promise<void> {
  const { host, model, options, need, report } = context;
  await need(installNginx);
  const { frontends } = await need(readRequests);
  const identity = await need(obtainCertificates);
  const proxying = {
    frontends,
    isPassthrough: options["tls-passthrough"],
    idleSeconds: options.proxy_read_timeout,
    hasIpv6: hasIpv6(host),
    tuning: {
      main: options["nginx-main-config"],
      events: options["nginx-events-config"],
      http: options["nginx-http-config"],
    },
  };
  await refuseUnsafeTakeover(context, proxying);
  await ensureNginx(context, identity, proxying);
  await model.unit.setPorts([...frontends.keys()]);
  if (frontends.size === 0) report(active("Ready, with nothing to balance"));
  if (proxying.isPassthrough && proxying.tuning.http.length > 0) {
    report(active("Ready. With tls-passthrough, nginx-http-config does not apply to what is balanced"));
  }
}

export async function offerToHacluster(context: Balancer): Promise<void> {
  await context.need(runProxy);
  await publishHaResources(context, ["nginx"]);
}

export async function refuseRetiredRelation({ model, relations }: Balancer): Promise<void> {
  const [relation] = await relations.apiserver.relations();
  if (!relation) return;
  const command = `juju remove-relation ${model.app.name}:apiserver ${(await relation.appName()) ?? "<application>"}`;
  throw blocked(`The apiserver relation is retired in favour of lb-consumers: ${command}`);
}

/** Each answer is one bare address, and goes out only once this unit serves it under a certificate that names it. */
export async function answerConsumers({ model, relations, need, report }: Balancer): Promise<void> {
  await need(runProxy);
  const front = await need(frontAddress);
  if (!(await model.unit.isLeader())) return;
  const { requests, refusals } = await need(readRequests);
  const own = await need(findOwnAddresses);
  const identity = await need(obtainCertificates);

  const responses = requests.map((request): BalancerResponse => {
    const refused = refusals.get(request);
    if (refused) {
      report(active(`Ready. Refused ${request.name} of ${request.app}: ${refused}`));
      return { request, refused };
    }
    const address = front ?? (request.isPublic ? own.public : own.primary);
    if (!certifies(identity, address)) throw waiting(`Waiting for a certificate that names ${address}`);
    return { request, address };
  });
  await relations["lb-consumers"].respond(responses);
}
