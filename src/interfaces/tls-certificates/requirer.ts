import { type Bag, type BoundEndpoint, endpoint, Unmet, waiting } from "../../juju/index.ts";
import { covers, type KeyPair, verifyPair } from "../../pki/certificate.ts";
import { sortedSans } from "../../pki/names.ts";
import { type Identity, identityPaths, loadIdentity, saveIdentity } from "../../pki/store.ts";
import { requireRelation } from "../missing.ts";
import { ask } from "./asking.ts";
import { addresseeOf, excerptFor, INTERFACE, readAnswer, readPair, type Slot } from "./wire.ts";

export interface IdentityRequest {
  readonly commonName: string;
  readonly sans: readonly string[];
  /** Without it, the client pair is the one that the CA shares with everybody. */
  readonly clientName?: string;
}

const MONTH_MS = 30 * 86_400_000;

export class CertificatesRequirer {
  constructor(private readonly endpoint: BoundEndpoint) {}

  /**
   * Asks for an identity and keeps it in `directory`. While the CA is absent or behind, the identity already there
   * stays in use, and `report` is told why.
   */
  async install(request: IdentityRequest, directory: string, report: (problem: Unmet) => void): Promise<Identity> {
    const { files } = this.endpoint.host;
    try {
      const identity = await this.obtain(request, files.read(identityPaths(directory).server.cert));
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
  async obtain({ commonName, clientName, ...request }: IdentityRequest, installed?: string): Promise<Identity> {
    const relation = await requireRelation(this.endpoint, "easyrsa");
    const addressee = addresseeOf(this.endpoint.model.unit.name);
    const sans = sortedSans([commonName, ...request.sans]);
    const slot = await ask(this.endpoint.model.unit, relation, { commonName, sans }, clientName);

    const offers = (await relation.units({ excerpt: excerptFor(addressee) })).flatMap(
      ({ data }) => readIdentity(data, addressee, slot, clientName) ?? [],
    );
    const choose = async () => chooseIdentity(offers, sans, installed, this.endpoint.host.clock.now());
    const best = offers[await this.endpoint.model.recall(["identity", offers, sans], choose)];
    if (!best) throw waiting(`Waiting for certificates from ${(await relation.appName()) ?? "the CA"}`);
    return best;
  }
}

/**
 * The index of the best offer, or -1. An answer carries no echo of its request and a former leader's may linger, so each
 * is judged by what it certifies. The `installed` certificate beats one that is merely newer, which spares a restart.
 */
function chooseIdentity(
  offers: readonly Identity[],
  sans: readonly string[],
  installed: string | undefined,
  now: Date,
): number {
  const usable = offers.flatMap(({ ca, server: pair, client }, index) => {
    const server = verifyPair(pair, ca);
    const isUsable = server && server.notAfter > now && covers(server, sans) && verifyPair(client, ca);
    return isUsable
      ? [{ index, ca, cert: pair.cert, surplus: server.sans.length - sans.length, expiry: server.notAfter.getTime() }]
      : [];
  });
  const [best] = usable.sort((a, b) => a.surplus - b.surplus || b.expiry - a.expiry);
  const equals = usable.filter(({ ca, surplus }) => ca === best?.ca && surplus === best.surplus);
  const inUse = equals.find(({ cert, expiry }) => cert === installed && expiry > now.getTime() + MONTH_MS);
  return (inUse ?? best)?.index ?? -1;
}

function readIdentity(bag: Bag, addressee: string, slot: Slot, clientName?: string): Identity | undefined {
  const server = readAnswer(bag, addressee, slot);
  const client = clientName
    ? readAnswer(bag, addressee, { kind: "client", commonName: clientName })
    : readPair(bag, "client");
  if (!bag.ca || !server || !client) return undefined;
  const withChain = ({ cert, key }: KeyPair) => ({ cert: bag.chain ? `${cert.trimEnd()}\n${bag.chain}` : cert, key });
  return { ca: bag.ca, server: withChain(server), client: withChain(client) };
}

export const requirer = endpoint({ interface: INTERFACE, limit: 1 }, (bound) => new CertificatesRequirer(bound));
