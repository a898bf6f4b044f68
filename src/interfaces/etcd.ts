import * as v from "valibot";
import {
  appOf,
  type Bag,
  type BoundEndpoint,
  endpoint,
  type Model,
  type Relation,
  readUntrustedJson,
  words,
} from "../juju/index.ts";
import { fingerprint } from "../machine/fingerprint.ts";
import { httpsUrl, readHttpsUrls, type Server, uniqueServers } from "../net/url.ts";
import { isRecipient } from "../pki/age.ts";
import { type KeyPair, splitBundle, verifyPair } from "../pki/certificate.ts";
import { lastTenth } from "../pki/lifetime.ts";
import { type Restoration, restorationSchema } from "./etcd-recovery.ts";
import { requireRelation, unansweredOn } from "./missing.ts";

const INTERFACE = "etcd";

export interface EtcdConnection {
  readonly servers: readonly Server[];
  readonly ca: string;
  readonly client: KeyPair;
}

/** How one member's snapshots stand. It changes only when one is taken or fails, or their schedule comes or goes. */
export interface Backups {
  /** When the last was taken, in ISO 8601. */
  readonly last: string | null;
  readonly problem: string | null;
  readonly isScheduled: boolean;
  /** When the newest that it has seen in the bucket was taken. Absent if it uploads nothing. */
  readonly uploaded?: string | null | undefined;
}

const BACKUPS = "backup.v1";
const backupsSchema = v.object({
  last: v.nullable(v.string()),
  problem: v.nullable(v.string()),
  isScheduled: v.boolean(),
  uploaded: v.nullish(v.string()),
});

const RECIPIENT = "recovery-recipient.v1";
const EARLIER_RECIPIENTS = "earlier-recipients.v1";
const SNAPSHOT_FOR = "snapshot-for.v1";
const SNAPSHOT_TAKEN = "snapshot-taken.v1";
const POD_NETWORKS = "pod-networks.v1";
const DEDICATED = "for-pod-network.v1";
const RESTORATION = "restoration.v1";

export type Credentials = Pick<EtcdConnection, "ca" | "client">;

const markOf = ({ ca, client }: Credentials) => fingerprint(ca, client.cert);

export const writeCredentials = ({ ca, client }: Credentials): Bag => ({
  client_ca: ca,
  client_cert: client.cert,
  client_key: client.key,
});

const IN_USE = "credentials_in_use";

/** The applications that have not said, by each of their units, that they run on what is on offer. Python charms never do. */
export async function clientsBehind(
  model: Model,
  offers: readonly { relation: Relation; ca: string; client: KeyPair | undefined }[],
): Promise<string[]> {
  const goal = await model.goalStateIfKnown();
  const behind = [];
  for (const { relation, ca, client } of offers) {
    const [app, units] = [await relation.appName(), await relation.units()];
    const confirmed = units.filter(({ data }) => client && data[IN_USE] === markOf({ ca, client }));
    // A new leader is shown its clients one hook at a time.
    const planned = goal?.plannedUnitsOn(relation.endpoint).filter((unit) => appOf(unit) === app) ?? [];
    if (app && confirmed.length < Math.max(1, units.length, planned.length)) behind.push(app);
  }
  return behind;
}

export class EtcdProvider {
  constructor(private readonly endpoint: BoundEndpoint) {}

  /** Every member publishes, since Python requirers read one unit at random. With no offer, a relation keeps its last. */
  async publish(version: string, offerOn: (relation: Relation) => Promise<EtcdConnection | undefined>): Promise<void> {
    for (const relation of await this.endpoint.relations()) {
      const offer = await offerOn(relation);
      if (!offer) continue;
      const connection_string = uniqueServers(offer.servers).map(httpsUrl).join(",");
      relation.ownUnit.update({ connection_string, version, ...writeCredentials(offer) });
      if (await this.endpoint.model.unit.isLeader())
        relation.ownApp.update({ connection_string, credentials_mark: markOf(offer) });
    }
  }

  /** @internal */
  async publishBackups(backups: Backups): Promise<void> {
    for (const { ownUnit } of await this.endpoint.relations()) ownUnit.update({ [BACKUPS]: JSON.stringify(backups) });
  }

  /** @internal The public halves of the clients' recovery keys, in order. What leaves the machine is encrypted to them. */
  async recipients(): Promise<string[]> {
    return [...new Set(await this.#said(RECIPIENT))].filter(isRecipient).sort();
  }

  /** @internal Whether this unit sees a unit of a client that has a recovery key, as no subordinate does. */
  async hasKeyHolder(): Promise<boolean> {
    for (const relation of await this.endpoint.relations())
      if ((await relation.unitNames()).length > 0 && (await relation.appData())[RECIPIENT]) return true;
    return false;
  }

  /** @internal The public halves of the keys that clients have replaced, but can still open a snapshot's keys with. */
  async earlierRecipients(): Promise<string[]> {
    return (await this.#said(EARLIER_RECIPIENTS)).flatMap(words);
  }

  /** @internal The clients that a control plane has named as its pod network. */
  async podNetworks(): Promise<string[]> {
    const named = (await this.#said(POD_NETWORKS)).flatMap(words);
    const apps = await Promise.all((await this.endpoint.relations()).map((relation) => relation.appName()));
    return named.filter((app) => apps.includes(app));
  }

  /** @internal Whether Kubernetes' etcd has taken this one for its pod network's. */
  async isForPodNetwork(): Promise<boolean> {
    return (await this.#said(DEDICATED)).length > 0;
  }

  /** @internal What clients are about to do that they want a snapshot before. */
  snapshotRequests(): Promise<string[]> {
    return this.#said(SNAPSHOT_FOR);
  }

  /** @internal Leader only. Tells each client that its request, if it has made one, has been met. */
  async confirmSnapshots(): Promise<void> {
    for (const relation of await this.endpoint.relations())
      relation.ownApp.update({ [SNAPSHOT_TAKEN]: (await relation.appData())[SNAPSHOT_FOR] ?? "none" });
  }

  async #said(key: string): Promise<string[]> {
    const bags = await Promise.all((await this.endpoint.relations()).map((relation) => relation.appData()));
    return bags.flatMap((bag) => bag[key] ?? []);
  }

  /** @internal Leader only. */
  async announce(restoration: Restoration): Promise<void> {
    for (const { ownApp } of await this.endpoint.relations())
      ownApp.update({ [RESTORATION]: JSON.stringify(restoration) });
  }
}

export class EtcdRequirer {
  constructor(private readonly endpoint: BoundEndpoint) {}

  async connection(): Promise<EtcdConnection> {
    const relation = await requireRelation(
      this.endpoint,
      this.endpoint.name === "pod-network" ? "network-etcd:db" : "etcd:db",
    );
    const offers = (await relation.units()).flatMap(({ data }) => readConnection(data) ?? []);
    const [first] = offers;
    if (!first) throw await unansweredOn(relation, "Waiting for etcd", "etcd");

    // The leader's list outranks that of a member that is off, unless no unit agrees: Python charms never clear it.
    const { connection_string, credentials_mark } = await relation.appData();
    const agreed = offers.find(({ text }) => text === connection_string);
    const { ca, client } = chooseCredentials(
      [agreed ?? first, ...offers],
      credentials_mark,
      this.endpoint.host.clock.now(),
    );
    return { ca, client, servers: agreed?.servers ?? uniqueServers(offers.flatMap(({ servers }) => servers)) };
  }

  /** @internal The last time that the cluster was replaced by a restore or a recovery, if it ever was. */
  async restoration(): Promise<Restoration | undefined> {
    const [relation] = await this.endpoint.relations();
    return readUntrustedJson(restorationSchema, (await relation?.appData())?.[RESTORATION]);
  }

  /** @internal Leader only. The public halves of its recovery keys, the one in use first. */
  async publishRecipients([recipient, ...earlier]: readonly string[]): Promise<void> {
    for (const { ownApp } of await this.endpoint.relations())
      ownApp.update({ [RECIPIENT]: recipient, [EARLIER_RECIPIENTS]: earlier.join(" ") });
  }

  /** @internal For a control plane's leader. */
  async namePodNetworks(apps: readonly string[]): Promise<void> {
    for (const { ownApp } of await this.endpoint.relations()) ownApp.update({ [POD_NETWORKS]: apps.join(" ") });
  }

  /** @internal For the leader of Kubernetes' etcd, which passes its recovery key's public half on. */
  async dedicateToPodNetwork(recipient: string | undefined): Promise<void> {
    for (const { ownApp } of await this.endpoint.relations())
      ownApp.update({ [DEDICATED]: "true", [RECIPIENT]: recipient });
  }

  /** @internal Leader only. etcd takes one snapshot for each `occasion`. */
  async requestSnapshot(occasion: string | undefined): Promise<void> {
    for (const { ownApp } of await this.endpoint.relations()) ownApp.update({ [SNAPSHOT_FOR]: occasion });
  }

  /** @internal The last `occasion` that etcd has met. Undefined for one that does not say. */
  async snapshotTaken(): Promise<string | undefined> {
    const [relation] = await this.endpoint.relations();
    return (await relation?.appData())?.[SNAPSHOT_TAKEN];
  }

  /** @internal Of each member that says: Python charms and older releases do not. */
  async backups(): Promise<(Backups & { unit: string })[]> {
    const [relation] = await this.endpoint.relations();
    return ((await relation?.units()) ?? []).flatMap(({ name, data }) => {
      const backups = readUntrustedJson(backupsSchema, data[BACKUPS]);
      return backups ? { unit: name, ...backups } : [];
    });
  }

  /**
   * Lets a rotation of etcd's CA drop the old root. Only while there are two is `ensureInUse` called, which has to stop
   * the step unless everything that reaches etcd runs on what `connection` gives.
   */
  async confirm(ensureInUse: () => Promise<unknown>): Promise<void> {
    const [relation] = await this.endpoint.relations();
    relation?.ownUnit.update({ [IN_USE]: undefined });
    const connection = await this.connection();
    if (splitBundle(connection.ca).length < 2) return;
    await ensureInUse();
    relation?.ownUnit.update({ [IN_USE]: markOf(connection) });
  }
}

/**
 * A member that is off goes on offering what has since been renewed. So the leader's come first, unless they are about
 * to expire, and then the newest.
 */
function chooseCredentials(
  offers: readonly [Credentials, ...Credentials[]],
  leadersMark: string | undefined,
  now: Date,
) {
  const [first] = offers;
  if (offers.every(({ ca, client }) => ca === first.ca && client.cert === first.client.cert)) return first;
  const [best] = offers
    .flatMap((offer) => {
      const certificate = verifyPair(offer.client, offer.ca);
      if (!certificate) return [];
      const [lasts, isLeaders] = [Number(now < lastTenth(certificate)), Number(markOf(offer) === leadersMark)];
      return { offer, lasts, isLeaders, issued: certificate.notBefore.getTime() };
    })
    .sort((a, b) => b.lasts - a.lasts || b.isLeaders - a.isLeaders || b.issued - a.issued);
  return best?.offer ?? first;
}

function readConnection({ connection_string: text = "", client_ca: ca, client_cert: cert, client_key: key }: Bag) {
  const servers = readHttpsUrls(words(text));
  return servers.length > 0 && ca && cert && key ? { text, servers, ca, client: { cert, key } } : undefined;
}

export const provider = endpoint({ interface: INTERFACE }, (bound) => new EtcdProvider(bound));
export const requirer = endpoint({ interface: INTERFACE, limit: 1 }, (bound) => new EtcdRequirer(bound));
