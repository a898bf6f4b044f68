import type { FakeHost } from "../testing/index.ts";
import { extrasOf } from "./host-extras.ts";

/** What the test kit's snapd lacks: the system's refresh timer, and `snap connect`. */
export function attachRefreshTimer(host: FakeHost): void {
  const extras = extrasOf(host);
  host.onCommand("snap", ([verb, name, setting = ""], { next }) => {
    if (name !== "system") return verb === "connect" ? undefined : next();
    if (verb === "get") return extras.refreshTimer;
    if (/=.* /.test(setting)) return { code: 1, stderr: "error: cannot parse the timer" };
    extras.refreshTimer = setting.replace("refresh.timer=", "");
    return undefined;
  });
}
