import { type Bag, type BoundEndpoint, endpoint, type Relation } from "../../juju/index.ts";
import type { KeyPair, Subject } from "../../pki/certificate.ts";
import {
  type Answer,
  type Awaits,
  addresseeOf,
  CONFIRMED,
  editionOf,
  INTERFACE,
  isProviderKey,
  readAnswer,
  readAwaits,
  readRequests,
  type Slot,
  writeAnswers,
  writePair,
} from "./wire.ts";

export interface CertificateRequest extends Subject {
  readonly slot: Slot;
  readonly isForServer: boolean;
  /** What this unit last answered. */
  readonly published: KeyPair | undefined;
}

export interface Requester {
  readonly relation: Relation;
  readonly unit: string;
  readonly addressee: string;
  /** All that this unit last said on the relation. */
  readonly published: Bag;
  /** The edition of that. */
  readonly edition: number;
  /** The challenge that it has met. */
  readonly confirmed: string | undefined;
  /** Whom it waits for before it will say so. */
  readonly awaits: Awaits | undefined;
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

export class CertificatesProvider {
  constructor(private readonly endpoint: BoundEndpoint) {}

  async requesters(): Promise<Requester[]> {
    const requesters: Requester[] = [];
    for (const relation of await this.endpoint.relations()) {
      const published = await relation.ownUnit.read();
      const units = await relation.units();
      const taken = new Set(units.map(({ name }) => addresseeOf(name)));
      for (const { name, data } of units) {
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
        const progress = { edition: editionOf(published), confirmed: data[CONFIRMED], awaits: readAwaits(data) };
        requesters.push({ relation, unit: name, addressee, published, ...progress, requests, problems });
      }
    }
    return requesters;
  }

  /** Replaces all that this unit has published. The CA goes out unasked, since Python requirers wait for it before they ask. */
  async publish(
    { ca, sharedClient, chain, edition, challenge }: Proclamation,
    replies: readonly Reply[],
  ): Promise<void> {
    await this.withdraw();
    const common = { ca, chain, edition: edition ? `${edition}` : undefined, rotation: challenge };
    for (const relation of await this.endpoint.relations())
      relation.ownUnit.update({ ...common, ...writePair("client", sharedClient) });
    for (const { requester, answers } of replies)
      requester.relation.ownUnit.update(writeAnswers(requester.addressee, answers, requester.published));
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

export const provider = endpoint({ interface: INTERFACE }, (bound) => new CertificatesProvider(bound));
