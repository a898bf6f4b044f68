import * as v from "valibot";
import { readJson } from "../../../juju/index.ts";
import type { Host, HttpRequest } from "../../../machine/host.ts";
import type { Server } from "../../../net/url.ts";
import type { Identity } from "../../../pki/store.ts";
import { EtcdError, send } from "../api.ts";

const LOCK = "keys/juju-restart";
const [EXISTS, MISSING] = [412, 404];

const memberList = v.object({ members: v.array(v.object({ id: v.string(), name: v.string() })) });

/** The little that is asked of a member that the Python charm started, which has no JSON gateway to the v3 API. */
export class V2Api {
  constructor(
    private readonly host: Host,
    private readonly identity: Identity,
    private readonly server: Server,
  ) {}

  /** Resolves to false while another unit has it. */
  async lock(seconds: number): Promise<boolean> {
    return (await this.#call("PUT", `${LOCK}?prevExist=false&ttl=${seconds}`, EXISTS)).status !== EXISTS;
  }

  async unlock(): Promise<void> {
    await this.#call("DELETE", LOCK, MISSING);
  }

  /** Resolves to false for the last member, which cannot. */
  async leave(name: string): Promise<boolean> {
    const members = readJson(memberList, (await this.#call("GET", "members")).body)?.members ?? [];
    const self = members.find((member) => member.name === name);
    if (!self || members.length === 1) return false;
    await this.#call("DELETE", `members/${self.id}`);
    return true;
  }

  async #call(method: HttpRequest["method"], path: string, tolerated?: number) {
    const response = await send(this.host, this.identity, this.server, { method, path: `/v2/${path}` });
    if (response.status >= 300 && response.status !== tolerated)
      throw new EtcdError(`etcd answered ${response.status}`);
    return response;
  }
}
