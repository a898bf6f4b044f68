/** The address that stands for a whole application, as the control plane and the load balancer both configure it. */
import * as hacluster from "../interfaces/hacluster.ts";
import { active, blocked, type Context, option, ownAddresses, waiting, words } from "../juju/index.ts";
import { type Address, isIp, parseAddress } from "../net/address.ts";
import { parseSan } from "../pki/names.ts";

function addressList(isWanted: (address: Address) => boolean, wanted: string) {
  return (text: string) =>
    words(text).map((word) => {
      const address = parseAddress(word);
      if (!isWanted(address)) throw new Error(`"${word}" is not ${wanted}`);
      return address;
    });
}

export const frontOptions = {
  extra_sans: option.string({
    description: "More host names and IP addresses for the certificate that API clients see.",
    default: "",
    parse: (text) => words(text).map(parseSan),
  }),
  "ha-cluster-dns": option.string({
    description:
      "Host names that a related hacluster points, through MAAS, at a unit that is up. Clients are given the first.",
    default: "",
    parse: addressList((address) => !isIp(address), "a host name (such as api.example.com)"),
  }),
  "ha-cluster-vip": option.string({
    description:
      "Virtual IP addresses that a related hacluster keeps on a unit that is up. Clients are given the first.",
    default: "",
    parse: addressList(isIp, "an IP address (such as 10.0.0.100 or fd00::100)"),
  }),
  "loadbalancer-ips": option.string({
    description:
      "Addresses or host names of a balancer that Juju does not manage. Clients are given the first, in preference to any other.",
    default: "",
    parse: (text) => words(text).map(parseAddress),
  }),
};

export const frontRequires = { ha: hacluster.requirer };

type FrontContext = Context<typeof frontOptions, typeof frontRequires>;

/** Every address that the options say is not one machine's own. */
export function sharedAddresses({ options }: FrontContext): Address[] {
  return [...options["loadbalancer-ips"], ...options["ha-cluster-vip"], ...options["ha-cluster-dns"]];
}

function chooseHaAddresses({ options, report }: FrontContext): { vips: Address[]; names: Address[] } {
  const [vips, names] = [options["ha-cluster-vip"], options["ha-cluster-dns"]];
  if (vips.length === 0 || names.length === 0) return { vips, names };
  report(blocked("Options ha-cluster-vip and ha-cluster-dns exclude each other: clear one"));
  return { vips, names: [] };
}

export async function publishHaResources(context: FrontContext, services: readonly string[]): Promise<void> {
  const { model, relations, need } = context;
  const { vips, names } = await need(chooseHaAddresses);
  if (!(await relations.ha.isRelated())) return;
  const { primary } = await ownAddresses(model, "ha", await need(sharedAddresses));
  await relations.ha.publish({ vips, dns: { names, address: primary }, services });
}

/** The one address to give clients, if the options name any. A virtual one is not given out before it exists. */
export async function frontAddress({ options, relations, need, report }: FrontContext): Promise<Address | undefined> {
  const { vips, names } = await need(chooseHaAddresses);
  const [[external], [floating]] = [options["loadbalancer-ips"], [...vips, ...names]];
  if (external || !floating) return external;
  if (!(await relations.ha.isRelated())) {
    report(active(`Ready. ${floating} is unused without an ha relation`));
    return undefined;
  }
  if (!(await relations.ha.isClustered())) throw waiting(`Waiting for hacluster to bring up ${floating}`);
  return floating;
}
