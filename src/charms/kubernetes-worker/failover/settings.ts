import type { Server } from "../../../net/url.ts";

/** What the charm tells the proxy. The two are always of one release. */
export interface FailoverSettings {
  readonly listen: Server;
  readonly servers: readonly Server[];
  /** For the health checks alone: the traffic itself passes through unread. */
  readonly ca: string;
  readonly token: string;
}
