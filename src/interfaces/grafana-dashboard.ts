import { type BoundEndpoint, endpoint } from "../juju/index.ts";
import { setRequest, withdrawRequests } from "./reactive-request.ts";

export class DashboardProvider {
  constructor(private readonly endpoint: BoundEndpoint) {}

  async isRelated(): Promise<boolean> {
    return (await this.endpoint.relations()).length > 0;
  }

  /** Grafana imports only what it has not answered yet, so a changed dashboard is a new request. */
  publish(name: string, dashboard: object): Promise<void> {
    return setRequest(this.endpoint, dashboard, { name, dashboard });
  }

  withdraw(): Promise<void> {
    return withdrawRequests(this.endpoint);
  }
}

export const provider = endpoint({ interface: "grafana-dashboard" }, (bound) => new DashboardProvider(bound));
