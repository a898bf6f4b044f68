import type { ScrapeJob } from "../../interfaces/cos-agent/index.ts";
import type { Host } from "../../machine/host.ts";
import type { Server } from "../../net/url.ts";
import { kubeletServer } from "../node/kubelet.ts";
import { proxyMetricsServer } from "../node/proxy.ts";

export interface Scraper {
  readonly cluster: string;
  readonly node: string;
  readonly credentials: NonNullable<ScrapeJob["credentials"]>;
}

/** The labels are those of the Python charms and of kube-prometheus, so that queries written for either still work. */
export function daemonJobs(
  job: string,
  target: Server | undefined,
  { cluster, node, credentials }: Scraper,
): ScrapeJob[] {
  const labels = { job, instance: node, cluster, node };
  return target ? [{ name: job, target, path: "/metrics", credentials, labels }] : [];
}

export function nodeJobs(host: Host, scraper: Scraper): ScrapeJob[] {
  const credentials = { ...scraper.credentials, serverName: scraper.node };
  const kubeletJobs = daemonJobs("kubelet", kubeletServer(host), { ...scraper, credentials }).flatMap((kubelet) =>
    ["/metrics", "/metrics/resource", "/metrics/cadvisor", "/metrics/probes"].map((path) => ({
      ...kubelet,
      name: `kubelet${path.replaceAll("/", "-")}`,
      path,
      labels: { ...kubelet.labels, metrics_path: path },
    })),
  );
  // kube-proxy has no TLS and asks for no token.
  const proxyJobs = daemonJobs("kube-proxy", proxyMetricsServer(host), scraper);
  return [...proxyJobs.map((job) => ({ ...job, credentials: undefined })), ...kubeletJobs];
}
