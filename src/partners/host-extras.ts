import type { FakeHost } from "../testing/index.ts";

/** What the fakes know of a machine, and a `FakeHost` does not. A test may change any of it. */
export interface HostExtras {
  /** snapd's `refresh.timer`. */
  refreshTimer: string;
  /** The room on its disk. Only a machine that has been given etcd's tools has a figure. */
  freeBytes?: number;
  /** Once the real backup job has run, the timer leaves no pretended archives among the real ones. */
  hasRunBackup: boolean;
}

const EXTRAS = new WeakMap<FakeHost, HostExtras>();

export function extrasOf(host: FakeHost): HostExtras {
  const extras = EXTRAS.get(host) ?? { refreshTimer: "", hasRunBackup: false };
  EXTRAS.set(host, extras);
  return extras;
}
