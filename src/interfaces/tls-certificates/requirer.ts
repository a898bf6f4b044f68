import { type Bag, type BoundEndpoint, endpoint, Unmet, waiting } from "../../juju/index.ts";
import { covers, type KeyPair, verifyPair } from "../../pki/certificate.ts";
import { sortedSans } from "../../pki/names.ts";
import { type Identity, loadIdentity, saveIdentity } from "../../pki/store.ts";
import { requireRelation } from "../missing.ts";
import { addresseeOf, excerptFor, INTERFACE, readAnswer, readPair } from "./wire.ts";

export interface IdentityRequest {
  readonly commonName: string;
  readonly sans: readonly string[];
  /** Without it, the client pair is the one that the CA shares with everybody. */
  readonly clientName?: string;
}

export class CertificatesRequirer {
  constructor(private readonly endpoint: BoundEndpoint) {}

  /**
   * Asks for an identity and keeps it in `directory`. While the CA is absent or behind, the identity already there
   * stays in use, and `report` is told why.
   */
  async install(request: IdentityRequest, directory: string, report: (problem: Unmet) => void): Promise<Identity> {
    const { files } = this.endpoint.host;
    try {
      const identity = await this.obtain(request);
      saveIdentity(files, directory, identity);
      return identity;
    } catch (problem) {
      const installed = problem instanceof Unmet && loadIdentity(files, directory);
      if (!installed) throw problem;
      report(problem);
      return installed;
    }
  }

  /** Asks for an identity, and stops the step until the CA has answered this very request. */
  async obtain({ commonName, clientName, ...request }: IdentityRequest): Promise<Identity> {
    const relation = await requireRelation(this.endpoint, "easyrsa");
    const addressee = addresseeOf(this.endpoint.model.unit.name);
    const sans = sortedSans([commonName, ...request.sans]);
    relation.ownUnit.update({
      unit_name: addressee,
      certificate_name: addressee,
      common_name: commonName,
      sans: JSON.stringify(sans),
      client_cert_requests: clientName && JSON.stringify({ [clientName]: { sans: [] } }),
    });

    const offers = (await relation.units({ excerpt: excerptFor(addressee) })).flatMap(
      ({ data }) => readIdentity(data, addressee, commonName, clientName) ?? [],
    );
    const choose = async () => chooseIdentity(offers, sans, this.endpoint.host.clock.now());
    const best = offers[await this.endpoint.model.recall(["identity", offers, sans], choose)];
    if (!best) throw waiting(`Waiting for certificates from ${(await relation.appName()) ?? "the CA"}`);
    return best;
  }
}

/**
 * The index of the best offer, or -1. An answer carries no echo of its request and a former leader's may linger, so each
 * is judged by what it certifies.
 */
function chooseIdentity(offers: readonly Identity[], sans: readonly string[], now: Date): number {
  const usable = offers.flatMap(({ ca, server: pair, client }, index) => {
    const server = verifyPair(pair, ca);
    const isUsable = server && server.notAfter > now && covers(server, sans) && verifyPair(client, ca);
    return isUsable ? [{ index, surplus: server.sans.length - sans.length, expiry: server.notAfter.getTime() }] : [];
  });
  return usable.sort((a, b) => a.surplus - b.surplus || b.expiry - a.expiry)[0]?.index ?? -1;
}

function readIdentity(bag: Bag, addressee: string, commonName: string, clientName?: string): Identity | undefined {
  const server = readAnswer(bag, addressee, { kind: "first-server", commonName });
  const client = clientName
    ? readAnswer(bag, addressee, { kind: "client", commonName: clientName })
    : readPair(bag, "client");
  if (!bag.ca || !server || !client) return undefined;
  const withChain = ({ cert, key }: KeyPair) => ({ cert: bag.chain ? `${cert.trimEnd()}\n${bag.chain}` : cert, key });
  return { ca: bag.ca, server: withChain(server), client: withChain(client) };
}

export const requirer = endpoint({ interface: INTERFACE, limit: 1 }, (bound) => new CertificatesRequirer(bound));
