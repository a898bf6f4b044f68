import * as v from "valibot";
import { type Bag, type BoundEndpoint, endpoint, type Relation, readJson } from "../../juju/index.ts";
import type { KeyPair, Subject } from "../../pki/certificate.ts";
import { readSan, sortedSans } from "../../pki/names.ts";
import {
  type Answer,
  addresseeOf,
  INTERFACE,
  isProviderKey,
  readAnswer,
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
  readonly requests: readonly CertificateRequest[];
  /** What it asked for and cannot have. */
  readonly problems: readonly string[];
}

export interface Reply {
  readonly requester: Requester;
  readonly answers: readonly Answer[];
}

/** Far above any real unit's needs. They keep one unit from filling the databag that serves them all. */
const MOST_REQUESTS = 50;
const MOST_SANS = 500;

const sanList = v.pipe(v.nullish(v.array(v.string()), []), v.maxLength(MOST_SANS));
const requestsByName = v.pipe(v.record(v.string(), v.object({ sans: sanList })), v.maxEntries(MOST_REQUESTS));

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
        requesters.push({ relation, unit: name, addressee, requests, problems });
      }
    }
    return requesters;
  }

  /** Replaces all that this unit has published. The CA goes out unasked, since Python requirers wait for it before they ask. */
  async publish(ca: string, sharedClient: KeyPair, replies: readonly Reply[]): Promise<void> {
    await this.withdraw();
    for (const relation of await this.endpoint.relations())
      relation.ownUnit.update({ ca, ...writePair("client", sharedClient) });
    for (const { requester, answers } of replies)
      requester.relation.ownUnit.update(writeAnswers(requester.addressee, answers));
  }

  async withdraw(): Promise<void> {
    for (const { ownUnit } of await this.endpoint.relations()) {
      for (const key of Object.keys(await ownUnit.read())) if (isProviderKey(key)) ownUnit.update({ [key]: undefined });
    }
  }
}

function readRequests(bag: Bag) {
  const asked: { slot: Slot; sans: string[] }[] = [];
  const problems: string[] = [];
  const add = (kind: Slot["kind"], commonName: string, names: readonly string[]) => {
    // Python charms send an empty name for an option that is not set.
    const given = kind === "client" ? [] : names.filter((name) => name.trim());
    const bad = given.find((name) => !readSan(name));
    if (!/^[\x20-\x7e]{1,253}$/.test(commonName)) problems.push("a common name is not printable ASCII");
    else if (bad) problems.push(`${JSON.stringify(bad.slice(0, 80))} is not an IP address or a host name`);
    else if (asked.flatMap(({ sans }) => sans).length + given.length > MOST_SANS)
      problems.push(`it asks for more than ${MOST_SANS} names in all`);
    else asked.push({ slot: { kind, commonName }, sans: sortedSans(given.flatMap((name) => readSan(name) ?? [])) });
  };

  if (bag.common_name) {
    const sans = readJson(sanList, bag.sans ?? "[]");
    if (sans) add("first-server", bag.common_name, sans);
    else problems.push(`sans is not a JSON list of at most ${MOST_SANS} names`);
  }
  for (const [kind, key] of [
    ["server", "cert_requests"],
    ["client", "client_cert_requests"],
  ] as const) {
    const requests = readJson(requestsByName, bag[key] ?? "{}");
    if (!requests) problems.push(`${key} is malformed`);
    for (const [commonName, { sans }] of Object.entries(requests ?? {})) add(kind, commonName, sans);
  }
  for (const key of ["application_cert_requests", "intermediate_cert_requests"]) {
    if (bag[key] && bag[key] !== "{}") problems.push(`${key} is not supported`);
  }
  return { asked, problems };
}

export const provider = endpoint({ interface: INTERFACE }, (bound) => new CertificatesProvider(bound));
