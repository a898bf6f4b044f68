import { type Bag, type BoundEndpoint, endpoint } from "../juju/index.ts";
import { type Address, isIp, readAddress } from "../net/address.ts";
import { readText } from "./text.ts";

/** A provider may leave any of these out. */
export interface DnsOffer {
  readonly address?: Address;
  readonly domain?: string;
  readonly port?: number;
}

export interface DnsAnswer extends DnsOffer {
  /** Says what is wrong, if units have answered and none can be understood. */
  readonly problem?: string;
}

function readOffer(unit: string, bag: Bag): DnsAnswer {
  const [ip, name, port] = [bag["sdn-ip"], bag.domain, bag.port].map(readText);
  const [address, domain] = [readAddress(ip), readAddress(name)];
  if (ip && !(address && isIp(address))) return { problem: `the sdn-ip of ${unit} is not an IP address` };
  if (name && !(domain && !isIp(domain))) return { problem: `the domain of ${unit} is not a domain` };
  if (port && !(/^[1-9]\d*$/.test(port) && Number(port) < 2 ** 16)) {
    return { problem: `the port of ${unit} is not a port` };
  }
  return { address, domain, port: port ? Number(port) : undefined };
}

/** The side of a control plane, which writes nothing. */
export class DnsRequirer {
  constructor(private readonly endpoint: BoundEndpoint) {}

  /** All from one unit, so that the values go together. */
  async offer(): Promise<DnsAnswer> {
    const answers: DnsAnswer[] = [];
    for (const relation of await this.endpoint.relations()) {
      for (const { name, data } of await relation.units()) answers.push(readOffer(name, data));
    }
    return (
      answers.find(({ address }) => address) ??
      answers.find(({ domain, port }) => domain || port) ??
      answers.find(({ problem }) => problem) ??
      {}
    );
  }
}

export const requirer = endpoint({ interface: "kube-dns" }, (bound) => new DnsRequirer(bound));
