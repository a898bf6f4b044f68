import { type BoundEndpoint, endpoint } from "../juju/index.ts";
import type { KeyPair } from "../pki/certificate.ts";
import { setRequest, withdrawRequests } from "./reactive-request.ts";

export interface ScrapeJob {
  readonly name: string;
  /** Each is `host:port`, and serves /metrics over mutual TLS. */
  readonly targets: readonly string[];
  readonly ca: string;
  readonly client: KeyPair;
}

export class PrometheusProvider {
  constructor(private readonly endpoint: BoundEndpoint) {}

  /** Prometheus puts the request's id in the job's name, so that stays the same under every leader. */
  publish({ name, targets, ca, client }: ScrapeJob): Promise<void> {
    // The far side writes the PEM to files of its own, and puts their paths in place of these.
    const tls_config = { ca_file: "ca.crt", cert_file: "client.crt", key_file: "client.key" };
    return setRequest(this.endpoint, name, {
      job_name: name,
      job_data: { scheme: "https", static_configs: [{ targets }], tls_config },
      ca_cert: ca,
      client_cert: client.cert,
      client_key: client.key,
    });
  }

  withdraw(): Promise<void> {
    return withdrawRequests(this.endpoint);
  }

  /** What the grafana charm calls the first related Prometheus. */
  async datasource(): Promise<string | undefined> {
    const app = await (await this.endpoint.relations())[0]?.appName();
    return app && `${app} - Juju generated source`;
  }
}

export const provider = endpoint({ interface: "prometheus-manual" }, (bound) => new PrometheusProvider(bound));
