import * as etcd from "../../interfaces/etcd.ts";
import * as tls from "../../interfaces/tls-certificates/index.ts";
import { type Context, option } from "../../juju/index.ts";
import { parseChannel } from "../../machine/snaps.ts";
import { clusterPeers } from "./peers.ts";

export const options = {
  channel: option.string({
    description:
      "Snap channel of etcd. `auto` installs 3.4/stable and then leaves the snap alone. Any other value moves every unit to that channel at once.",
    default: "auto",
    parse: (text) => (text.trim().toLowerCase() === "auto" ? undefined : parseChannel(text)),
  }),
};

export const provides = { db: etcd.provider };
export const requires = { certificates: tls.requirer };
export const peers = { cluster: clusterPeers };

export type Etcd = Context<typeof options, typeof provides & typeof requires & typeof peers>;
