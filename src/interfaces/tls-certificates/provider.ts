import { type Bag, type BoundEndpoint, endpoint, type Relation } from "../../juju/index.ts";
import { LOOPBACK, readAddress } from "../../net/address.ts";
import type { KeyPair, Subject } from "../../pki/certificate.ts";
import {
  type Answer,
  addresseeOf,
  editionOf,
  isProviderKey,
  readAnswer,
  readRequests,
  type Slot,
  speaksOlder,
  writeAnswers,
  writePair,
} from "./older-wire.ts";
import {
  API_SERVER_USER,
  CONFIRMED,
  INTERFACE,
  KUBELET_USER,
  MOST_REQUESTS,
  MOST_SANS,
  REQUESTS,
  ROLES,
  type Role,
  readSigningRequests,
  readVerdicts,
  type SigningRequest,
  type Verdicts,
  writeVerdicts,
} from "./wire.ts";

/** In the older format. */
export interface CertificateRequest extends Subject {
  readonly slot: Slot;
  readonly isForServer: boolean;
  /** What this unit last answered. */
  readonly published: KeyPair | undefined;
}

export interface Requester {
  readonly relation: Relation;
  /** Or an application, for the requests in its own data. */
  readonly unit: string;
  /** Undefined while it has said nothing. */
  readonly format: "v4" | "older" | undefined;
  /** Whether it runs one of these charms, which say what they are, and renew and confirm by themselves. */
  readonly isOurs: boolean;
  /** What it says or shows that it is, on which machine, and at which address. Any of it may be false. */
  readonly claims: {
    role: Role | undefined;
    machine: string | undefined;
    address: string | undefined;
    shared: readonly string[];
  };
  /** The roots of another CA that has also answered it. */
  readonly successor: string | undefined;
  readonly signingRequests: readonly SigningRequest[];
  readonly addressee: string;
  /** All that this unit last said on the relation, in its unit data. */
  readonly published: Bag;
  /** The edition of that. */
  readonly edition: number;
  /** The challenge that it has met. */
  readonly confirmed: string | undefined;
  readonly requests: readonly CertificateRequest[];
  /** What it asked for and cannot have. */
  readonly problems: readonly string[];
}

export interface Reply {
  readonly requester: Requester;
  readonly answers: readonly Answer[];
}

/** What every requirer is sent. */
export interface Proclamation {
  readonly ca: string;
  readonly sharedClient: KeyPair;
  /** Requirers append it to each of their certificates. */
  readonly chain?: string;
  /** Of two units' words, requirers take the one in which this is higher. */
  readonly edition?: number;
  /** Asks requirers to confirm a stage of a rotation. */
  readonly challenge?: string | undefined;
}

/** What the application says to those that speak v4. */
export interface Announcement extends Pick<Proclamation, "ca" | "chain" | "challenge"> {
  /** The roots of the CA that takes over, as signed by this one. */
  readonly successorChain?: string | undefined;
}

const CAPABILITIES = JSON.stringify({
  supports_ip_sans: true,
  supports_ca_certificates: false,
  provider_type: "easyrsa",
});

export class CertificatesProvider {
  constructor(private readonly endpoint: BoundEndpoint) {}

  async requesters(): Promise<Requester[]> {
    const requesters: Requester[] = [];
    for (const relation of await this.endpoint.relations()) {
      const published = await relation.ownUnit.read();
      const units = await relation.units();
      const taken = new Set(units.map(({ name }) => addresseeOf(name)));
      const [app, appData] = [await relation.appName(), await relation.appData()];
      const whole = app && appData[REQUESTS] ? [{ name: app, data: { [REQUESTS]: appData[REQUESTS] } as Bag }] : [];
      for (const { name, data } of [...units, ...whole]) {
        // A unit may go by another name, but not by one that is somebody else's.
        const alias =
          data.unit_name && /^[\w-]+$/.test(data.unit_name) && !taken.has(data.unit_name) ? data.unit_name : undefined;
        const addressee = alias ?? addresseeOf(name);
        taken.add(addressee);
        const { asked, problems } = readRequests(data);
        const requests = asked.map(({ slot, sans }) => ({
          slot,
          sans,
          commonName: slot.commonName,
          isForServer: slot.kind !== "client",
          published: readAnswer(published, addressee, slot),
        }));
        const signingRequests = speaksOlder(data) ? [] : readSigningRequests(data);
        if (!signingRequests) problems.push(`${REQUESTS} is not a JSON list of at most ${MOST_REQUESTS} requests`);
        const role = ROLES.find((each) => each === data.role);
        requesters.push({
          relation,
          unit: name,
          format: formatOf(data),
          isOurs: !!role,
          claims: {
            role: role ?? roleShownBy(requests),
            machine: data.machine,
            shared: data.shared?.split(" ", MOST_SANS) ?? [],
            address: readAddress(data["ingress-address"]),
          },
          successor: data.successor,
          signingRequests: signingRequests ?? [],
          addressee,
          published,
          edition: editionOf(published),
          confirmed: data[CONFIRMED],
          requests,
          problems,
        });
      }
    }
    return requesters;
  }

  /**
   * Replaces all that this unit has published in the older format. The root goes out unasked, since that is how a
   * requirer knows of the format, and the shared pair on the relations that are `sentKeys`.
   */
  async publish(
    { ca, sharedClient, chain, edition, challenge }: Proclamation,
    replies: readonly Reply[],
    sentKeys: (relation: Relation) => boolean = () => true,
  ): Promise<void> {
    await this.withdraw();
    const common = { ca, chain, edition: edition ? `${edition}` : undefined, rotation: challenge };
    for (const relation of await this.endpoint.relations())
      relation.ownUnit.update({ ...common, ...(sentKeys(relation) && writePair("client", sharedClient)) });
    for (const { requester, answers } of replies)
      requester.relation.ownUnit.update(writeAnswers(requester.addressee, answers, requester.published));
  }

  /** Leader only. What the application has answered in v4, which outlasts any leader. */
  async verdictsOn(relation: Relation): Promise<Verdicts> {
    return readVerdicts(await relation.ownApp.read());
  }

  /** Leader only. Without an announcement, these charms go on asking in the older format. */
  publishVerdicts({ ownApp }: Relation, verdicts: Verdicts, announcement: Announcement | undefined): void {
    ownApp.update({
      ...writeVerdicts(verdicts),
      capabilities: announcement && CAPABILITIES,
      roots: announcement?.ca,
      "cross-signed": announcement?.chain,
      rotation: announcement?.challenge,
      "successor-chain": announcement?.successorChain,
    });
  }

  relations(): Promise<readonly Relation[]> {
    return this.endpoint.relations();
  }

  /** The root certificates that this unit has published. */
  async publishedRoots(): Promise<string[]> {
    const bags = await Promise.all((await this.endpoint.relations()).map(({ ownUnit }) => ownUnit.read()));
    return bags.flatMap(({ ca }) => ca ?? []);
  }

  async withdraw(): Promise<void> {
    for (const { ownUnit } of await this.endpoint.relations()) {
      for (const key of Object.keys(await ownUnit.read())) if (isProviderKey(key)) ownUnit.update({ [key]: undefined });
    }
  }
}

/** A charm that a unit is refreshed back to leaves its successor's requests where they are. */
function formatOf(bag: Bag): Requester["format"] {
  if (speaksOlder(bag)) return "older";
  return bag[REQUESTS] ? "v4" : undefined;
}

/** The Python charms and earlier releases do not say what they are, but each asks in its own way. */
function roleShownBy(requests: readonly CertificateRequest[]): Role | undefined {
  const asksFor = (user: string) => requests.some(({ commonName }) => commonName === user);
  if (requests.length === 0) return undefined;
  if (asksFor(KUBELET_USER)) return "node";
  if (asksFor(API_SERVER_USER)) return "control-plane";
  return requests.some(({ sans }) => sans.includes(LOOPBACK)) ? "etcd" : "balancer";
}

export const provider = endpoint({ interface: INTERFACE }, (bound) => new CertificatesProvider(bound));
