import * as v from "valibot";
import { type BoundEndpoint, endpoint, readJson } from "../../juju/index.ts";
import { httpsUrl, readHttpsUrl, type Server } from "../../net/url.ts";

const VERSION = "1";

/** What the leader records. Any change wakes every unit. */
export interface SharedFacts {
  readonly "cluster-name"?: string;
  /** Changes when a token of the control plane's own is replaced. */
  readonly "tokens-marker"?: string;
  /** As it was when the API server first ran. */
  readonly "service-cidr"?: string;
  readonly "service-cidr-widened"?: string;
  /** Of the `kubernetes` Service, where that is not the first address of `service-cidr`. */
  readonly "api-service-address"?: string;
  /** Where the Python charm keeps the signing key. It is never written here, and stays until `finish-migration`. */
  readonly "service-account-key"?: string;
}

export interface Peer {
  readonly unit: string;
  /** Set once its API server has been ready. */
  readonly apiServer: Server | undefined;
  /** The names of the token Secrets that its daemons run on. */
  readonly tokensInUse: readonly string[];
}

/** During `install` there is no peer relation yet. Reads are then empty, and a later hook repeats the writes. */
export class ControlPlanePeers {
  constructor(private readonly endpoint: BoundEndpoint) {}

  async shared(): Promise<SharedFacts> {
    const [relation] = await this.endpoint.relations();
    return (await relation?.appData()) ?? {};
  }

  /** Leader only. */
  async share(facts: SharedFacts): Promise<void> {
    for (const { ownApp } of await this.endpoint.relations()) ownApp.update({ version: VERSION, ...facts });
  }

  /** This unit and the others that it has been shown. */
  async everyone(): Promise<Peer[]> {
    const [relation] = await this.endpoint.relations();
    const self = { name: this.endpoint.model.unit.name, data: (await relation?.ownUnit.read()) ?? {} };
    return [self, ...((await relation?.units()) ?? [])].map(({ name, data }) => ({
      unit: name,
      apiServer: readHttpsUrl(data["api-url"] ?? ""),
      tokensInUse: readJson(v.array(v.string()), data["tokens-in-use"]) ?? [],
    }));
  }

  /** `run` differs for each start, which wakes a unit that is waiting for another server to be ready. */
  async announceApiServer(server: Server, run: string | undefined): Promise<void> {
    for (const { ownUnit } of await this.endpoint.relations())
      ownUnit.update({ "api-url": httpsUrl(server), "api-run": run });
  }

  async announceTokensInUse(names: readonly string[]): Promise<void> {
    for (const { ownUnit } of await this.endpoint.relations())
      ownUnit.update({ "tokens-in-use": JSON.stringify(names.toSorted()) });
  }
}

export const controlPlanePeers = endpoint(
  { interface: "kubernetes-control-plane-peer" },
  (bound) => new ControlPlanePeers(bound),
);
