import { type Address, compareAddresses, isIp, isRoutable, kindOf, readAddresses } from "../../net/address.ts";
import { waiting } from "../status.ts";
import type { Model } from "./model.ts";

export interface OwnAddresses {
  /** Where other units reach this one: its first IP address, or a host name if Juju knows nothing else. */
  readonly primary: Address;
  /** At most one per family, IPv4 first. */
  readonly ips: readonly Address[];
  /** Where people reach it. */
  readonly public: Address;
  /** Everything that it goes by, for its certificate. */
  readonly all: readonly Address[];
}

/** Devices that container networks make. Juju lists their addresses too, once it notices them. */
const VIRTUAL_DEVICE = /^(cali|cilium|cni|docker|flannel|kube-ipvs|lxdbr|ovn|tunl|virbr|vxlan)/;

/**
 * This unit's addresses on an endpoint, in a stable order. Juju reports a virtual IP as the machine's own while the
 * machine holds it, so those have to be named in `shared`.
 */
export async function ownAddresses(
  model: Model,
  endpoint: string,
  shared: readonly Address[] = [],
): Promise<OwnAddresses> {
  const { interfaces, ingress, egressSubnets } = await model.network(endpoint);
  // An operator may well point `shared` at the only address that the machine has.
  const floating = ingress.every((address) => shared.includes(address)) ? [] : shared;
  const foreign = [
    ...floating,
    ...interfaces.flatMap(({ name, addresses }) => (VIRTUAL_DEVICE.test(name) ? addresses : [])),
  ];
  const own = (addresses: readonly Address[]) =>
    addresses.filter((address) => isRoutable(address) && !foreign.includes(address));

  // The egress address is the one that Juju takes for the machine's main one, unless it has fallen for a shared one.
  const egress = readAddresses(egressSubnets.map((subnet) => subnet.split("/")[0]));
  const main = own(ingress)
    .filter((address) => egress.includes(address) || own(egress).length < egress.length)
    .slice(0, 1);
  const advertised = [...main, ...own(ingress).sort(compareAddresses)];
  const candidates = [...advertised, ...own(interfaces.flatMap(({ addresses }) => addresses)).sort(compareAddresses)];

  const ips = ["ipv4", "ipv6"].flatMap((family) => candidates.find((address) => kindOf(address) === family) ?? []);
  const primary = advertised.length > 0 && !advertised.some(isIp) ? advertised[0] : ips[0];
  if (!primary) throw waiting(`Waiting for an address on the ${endpoint} binding`);
  const reported = await model.unit.publicAddress();
  const [outside = primary] = own(reported ? [reported] : []);
  return { primary, ips, public: outside, all: [...new Set([outside, ...candidates])] };
}
