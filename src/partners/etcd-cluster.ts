import type { HttpResponse } from "../machine/host.ts";
import type { FakeHost } from "../testing/index.ts";
import { ETCD_UNIT } from "./etcd-config.ts";
import type { PeerLinks } from "./etcd-peers.ts";
import { seriesOf } from "./etcd-series.ts";
import { json } from "./network.ts";
import type { Objects } from "./objects.ts";
import { required } from "./required.ts";

export const HISTORY_MS = 10 * 60_000;
export const DISALLOWED_V2 = "panic: detected disallowed v2 WAL for stage --v2-deprecation=write-only";

export const refuse = (message: string): HttpResponse => json(400, { message: `etcdserver: ${message}` });
export const isMajority = (up: number, of: number): boolean => up >= Math.floor(of / 2) + 1;

/** One that has been added and has never started has only the first three. */
export interface Member {
  readonly ID: string;
  peerURLs: readonly [string];
  isLearner: boolean;
  name?: string;
  clientURLs?: readonly string[];
  /** Its machine, while it runs. */
  host?: FakeHost;
  /** Its machine, also while it is stopped. */
  machine?: FakeHost;
  version?: string;
  applied?: number;
  v2Cut?: number;
  /** Set by a test, for a member that lags. */
  raftIndex?: number;
}

const seriesRunBy = ({ ID, version }: Member) => seriesOf(required(version, `version of member ${ID}`));

/** The membership rules of etcd with `strict-reconfig-check`. `objects` is what Kubernetes keeps in it. */
export class EtcdCluster {
  readonly members = new Map<string, Member>();
  objects: Objects = new Map();
  /** What else snapshots hold. */
  keys: Record<string, string> = {};
  /** v2 keys, which never expire here. */
  readonly locks = new Set<string>();
  /** How many v2 requests have gone through the log. A member's `v2Cut` is how many its last cut has dropped. */
  v2Requests = 0;
  /** The members that have been added since the last write of a v3 key. */
  unwritten: string[] = [];
  /** How many writes it has acknowledged. A member's `applied` is how many of them it has, on its `machine`. */
  writes = 0;
  alarms: string[] = [];
  size = 2 ** 20;
  /** The member that was last handed the leadership. */
  heir: string | undefined;

  /** `series` is the one that the members have agreed on, such as 5 for 3.5. */
  constructor(
    readonly id: string,
    public series: number,
    readonly links: PeerLinks,
  ) {}

  /** It moves up once every member runs a later one. */
  agree(): void {
    const members = [...this.members.values()];
    if (members.some(({ host }) => !host)) return;
    this.series = Math.max(this.series, Math.min(...members.map(seriesRunBy)));
  }

  acknowledgeWrite(): void {
    this.writes++;
    this.replicate();
  }

  replicate(): void {
    for (const member of this.members.values()) if (this.isFollowedBy(member)) member.applied = this.writes;
  }

  /** A database that was never written to is at 1. */
  get revision(): string {
    return this.writes + this.objects.size + Object.keys(this.keys).length > 0 ? "7" : "1";
  }

  /** When each revision that a read has told was first current. */
  readonly #told = new Map<string, number>();

  tellRevision(now: number): string {
    const revision = this.revision === "1" ? "1" : `${7 + this.writes}`;
    if (!this.#told.has(revision)) this.#told.set(revision, now);
    return revision;
  }

  /** Why a revision cannot be read. API servers compact the history that is older than this. */
  refusalOf(revision: string, now: number): HttpResponse | false {
    const toldMs = this.#told.get(revision);
    if (toldMs === undefined) return refuse("mvcc: required revision is a future revision");
    return now - toldMs >= HISTORY_MS && refuse("mvcc: required revision has been compacted");
  }

  /** A request that changes a v2 key. */
  logV2(): void {
    this.v2Requests++;
    for (const member of this.members.values())
      if (member.host && seriesRunBy(member) >= 6) member.host.systemd.crash(ETCD_UNIT, DISALLOWED_V2);
  }

  get voters(): Member[] {
    return [...this.members.values()].filter(({ isLearner }) => !isLearner);
  }

  get leader(): Member | undefined {
    const up = this.voters.filter(({ host }) => host);
    const hears = (voter: Member) => up.filter((other) => this.links.connects(voter, other)).length;
    const able = up.filter((voter) => isMajority(hears(voter), this.voters.length));
    return able.find(({ ID }) => ID === this.heir) ?? able[0];
  }

  get hasQuorum(): boolean {
    return !!this.leader;
  }

  /** Whether this member is part of a quorum. */
  isFollowedBy(member: Member): boolean {
    const { leader } = this;
    return !!leader && !!member.host && this.links.connects(leader, member);
  }

  list(): { members: Member[] } {
    return {
      members: [...this.members.values()].map(({ host, machine, applied, version, v2Cut, ...member }) => member),
    };
  }
}
