import type { BalancerResponse } from "../../interfaces/loadbalancer.ts";
import { active, waiting } from "../../juju/index.ts";
import { frontAddress } from "../../kubernetes/front-address.ts";
import { LOOPBACK, readAddresses } from "../../net/address.ts";
import { readPlan } from "./backends.ts";
import { certifiedNames, findOwnAddresses } from "./certificates.ts";
import type { Balancer } from "./declarations.ts";
import { runProxy } from "./proxy.ts";

export async function greetConsumers({ model, relations }: Balancer): Promise<void> {
  if (await model.unit.isLeader()) await relations["lb-consumers"].announce();
}

/**
 * Each answer is one bare address, and goes out only once this unit serves it under a certificate that names it. Unless
 * all units share that address, theirs go with it, so that clients can do without any one.
 */
export async function answerConsumers({ model, relations, need, report }: Balancer): Promise<void> {
  await need(runProxy);
  const [own, names] = [await need(findOwnAddresses), await need(certifiedNames)];
  await relations.peer.announce({ "serving.v1": JSON.stringify({ primary: own.primary, public: own.public, names }) });
  const shared = await need(frontAddress);
  if (!(await model.unit.isLeader())) return;
  const { requests, refusals } = await need(readPlan);
  const others = (await relations.peer.others()).flatMap((peer) => peer ?? []);
  // Workers verify several addresses as loopback, which a certificate from before a refresh does not name.
  const standIns = names.includes(LOOPBACK) ? others.filter((peer) => peer.names.includes(LOOPBACK)) : [];

  const responses = requests.map((request): BalancerResponse => {
    const refused = refusals.get(request);
    if (refused) {
      report(active(`Ready. Refused ${request.name} of ${request.app}: ${refused}`));
      return { request, refused };
    }
    const side = request.isPublic ? "public" : "primary";
    const address = shared ?? own[side];
    if (!names.includes(address)) throw waiting(`Waiting for a certificate that names ${address}`);
    const hosts = [own, ...others].map(({ primary }) => primary);
    // A port that is left to one backend balances nothing, so clients are told of them all.
    const isCeded =
      request.ports.some(([listen, port]) => listen === port) &&
      request.backends.some((backend) => hosts.includes(backend));
    const spares = readAddresses([
      ...(shared ? [] : standIns.map((peer) => peer[side])),
      ...(isCeded ? request.backends : []),
    ]).filter((spare) => spare !== address);
    return { request, addresses: [address, ...spares], names: [...names, ...others.flatMap((peer) => peer.names)] };
  });
  await relations["lb-consumers"].respond(responses);
}
