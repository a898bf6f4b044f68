import type { FakeHost } from "../testing/index.ts";
import { bearer } from "./bearer.ts";
import type { Network } from "./network.ts";
import { readKubeconfig } from "./reading.ts";
import { required } from "./required.ts";

type Settings = Record<string, string>;

const services = (namespace: string) => `/api/v1/namespaces/${namespace}/services`;

/** The Service that stands for each add-on. */
export const ADDONS = {
  dns: `${services("kube-system")}/kube-dns`,
  metrics: `${services("kube-system")}/metrics-server`,
  dashboard: `${services("kubernetes-dashboard")}/kubernetes-dashboard`,
};

/** The cdk-addons snap. It reaches the API server with the kubeconfig that it was given. */
export class FakeAddons {
  /** What `cdk-addons.apply` fails with. */
  failure: string | undefined;
  /** The settings of each run. */
  readonly runs: Settings[] = [];
  #addresses = 9;

  constructor(readonly network: Network) {}

  attach(host: FakeHost): void {
    const settings: Settings = {};
    host.onCommand("snap", ([verb, name, ...pairs], { next }) => {
      if (verb === "set" && name === "cdk-addons") {
        Object.assign(settings, Object.fromEntries(pairs.map((pair) => pair.split("="))));
      }
      return next();
    });
    host.onCommand("cdk-addons.apply", () => {
      this.runs.push({ ...settings });
      const stderr = this.failure ?? this.#apply(host, settings);
      return stderr ? { code: 1, stderr } : "";
    });
  }

  #apply(host: FakeHost, settings: Settings): string | undefined {
    const access = required(readKubeconfig(host, required(settings.kubeconfig, "kubeconfig setting")), "kubeconfig");
    const isOn: Record<string, boolean> = {
      dns: settings["dns-provider"] === "core-dns",
      metrics: settings["enable-metrics"] === "true",
      dashboard: settings["enable-dashboard"] === "true",
    };
    for (const [addon, path] of Object.entries(ADDONS)) {
      const [, collection = "", name] = /(.*)\/(.*)/.exec(path) ?? [];
      const service = {
        metadata: { name, labels: { "cdk-addons": "true" } },
        spec: { clusterIP: `10.152.183.${(++this.#addresses % 250) + 2}` },
      };
      const request = isOn[addon] ? bearer(access, "POST", collection, service) : bearer(access, "DELETE", path);
      const status = this.network.attempt(host, request)?.status;
      if (![200, 201, 404, 409].includes(status ?? 0)) return `kubectl failed with ${status}`;
    }
    return undefined;
  }
}
