import * as v from "valibot";
import { readJson } from "../../juju/index.ts";
import { type Host, UnreachableError } from "../../machine/host.ts";
import { httpsUrl, type Server } from "../../net/url.ts";
import type { Identity } from "../../pki/store.ts";

/** etcd did not do as asked: it refused, or did not answer. */
export class EtcdError extends Error {
  override readonly name = "EtcdError";
}

/** For `catch`: turns etcd's refusal or silence into undefined. */
export function tolerate(error: unknown): undefined {
  if (error instanceof EtcdError) return undefined;
  throw error;
}

// Ids are 64 bits wide, so they travel as strings. Fields with a zero value are left out.
const member = v.object({
  ID: v.string(),
  /** Empty until the member has started once. */
  name: v.optional(v.string(), ""),
  peerURLs: v.optional(v.array(v.string()), []),
  clientURLs: v.optional(v.array(v.string()), []),
  isLearner: v.optional(v.boolean(), false),
});
const memberList = v.object({ members: v.array(member) });
const status = v.object({
  header: v.object({ cluster_id: v.string(), member_id: v.string() }),
  version: v.string(),
  leader: v.optional(v.string()),
  isLearner: v.optional(v.boolean(), false),
});

export type Member = v.InferOutput<typeof member>;
export type MemberStatus = v.InferOutput<typeof status>;

/** Long enough for the members to elect a new leader. */
export const ELECTION_MS = 10_000;

const READ_TIMEOUT_MS = 3000;
const CHANGE_TIMEOUT_MS = 10_000;

/** The v3 API of one member, through its JSON gateway. */
export class EtcdApi {
  constructor(
    private readonly host: Host,
    private readonly identity: Identity,
    private readonly server: Server,
  ) {}

  status(): Promise<MemberStatus> {
    return this.#call("maintenance/status", {}, status, READ_TIMEOUT_MS);
  }

  /** Reads are linearizable, so one succeeds only on a voter that has a quorum and is up to date. */
  async hasQuorum(): Promise<boolean> {
    const read = this.#call("kv/range", { key: btoa("health"), count_only: true }, v.object({}), READ_TIMEOUT_MS);
    return (await read.catch(tolerate)) !== undefined;
  }

  /** As this member knows them. Check `hasQuorum` before acting on the answer. */
  async members(): Promise<Member[]> {
    return (await this.#call("cluster/member/list", {}, memberList, READ_TIMEOUT_MS)).members;
  }

  /** Resolves to the new member list. etcd allows one learner at a time, which is what takes joins in turn. */
  async addLearner(peerUrl: string): Promise<Member[]> {
    return (await this.#call("cluster/member/add", { peerURLs: [peerUrl], isLearner: true }, memberList)).members;
  }

  /** etcd refuses until the learner has caught up. */
  async promote(ID: string): Promise<void> {
    await this.#call("cluster/member/promote", { ID }, v.object({}));
  }

  /** With `strict-reconfig-check`, etcd refuses a removal that would cost it its quorum. */
  async remove(ID: string): Promise<void> {
    await this.#call("cluster/member/remove", { ID }, v.object({}));
  }

  async setPeerUrl(ID: string, peerUrl: string): Promise<void> {
    await this.#call("cluster/member/update", { ID, peerURLs: [peerUrl] }, v.object({}));
  }

  async transferLeadership(targetID: string): Promise<void> {
    await this.#call("maintenance/transfer-leadership", { targetID }, v.object({}));
  }

  async #call<T>(
    path: string,
    request: object,
    schema: v.GenericSchema<unknown, T>,
    timeoutMs = CHANGE_TIMEOUT_MS,
  ): Promise<T> {
    const { ca, client } = this.identity;
    const url = `${httpsUrl(this.server)}/v3/${path}`;
    const { status, body } = await this.host
      .request({ method: "POST", url, body: JSON.stringify(request), tls: { ca, ...client }, timeoutMs })
      .catch((error) => {
        throw error instanceof UnreachableError ? new EtcdError(error.message) : error;
      });
    const answer = status === 200 ? readJson(schema, body) : undefined;
    if (answer) return answer;
    throw new EtcdError(readJson(v.object({ message: v.string() }), body)?.message ?? `${url} answered ${status}`);
  }
}

/** The first of `servers` that can speak for the cluster. */
export async function requireQuorum(host: Host, identity: Identity, servers: readonly Server[]): Promise<EtcdApi> {
  for (const server of servers) {
    const api = new EtcdApi(host, identity, server);
    if (await api.hasQuorum()) return api;
  }
  throw new EtcdError("no member has a quorum");
}
