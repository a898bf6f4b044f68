/** etcd's release series, such as 3.5, and what this charm needs of each. */
import type { Host } from "../../machine/host.ts";
import { installedSnap } from "../../machine/snaps.ts";

export const SNAP = { name: "etcd" };

/** Those that this charm runs, oldest first. No Kubernetes that it meets sets an upper limit. */
export const SERIES = ["3.4", "3.5", "3.6"] as const;

export const seriesOf = (version: string): string => /^v?(\d+\.\d+)/.exec(version)?.[1] ?? version;

export const compareVersions = (a: string, b: string): number => a.localeCompare(b, "en", { numeric: true });

export const oldestOf = (series: readonly string[]): string | undefined => series.toSorted(compareVersions)[0];

export const seriesAfter = (series: string): string | undefined =>
  SERIES.find((each) => compareVersions(each, series) > 0);

export function installedSeries(host: Host): string | undefined {
  const version = installedSnap(host, SNAP.name)?.version;
  return version && seriesOf(version);
}

export const isSince = (first: (typeof SERIES)[number], series: string | undefined): boolean =>
  series !== undefined && compareVersions(series, first) >= 0;
