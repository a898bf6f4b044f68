import type { Host } from "../../machine/host.ts";
import type { Identity } from "../../pki/store.ts";
import { EtcdApi, tolerate } from "./api.ts";
import type { Config, Seat } from "./config.ts";

type Place = Pick<Seat, "name" | "peerUrl"> & { readonly identity: Identity };

/** Only a member with a quorum can say so, and it is asked only if the local one is silent. */
export async function wasRemoved(
  host: Host,
  config: Config | undefined,
  place: Place,
  askOthers: () => Promise<EtcdApi>,
): Promise<boolean> {
  // One that the Python charm started is always silent.
  if (!config || config.isPythons) return false;
  if (await new EtcdApi(host, place.identity, config.localServer).status().catch(tolerate)) return false;
  const members = await askOthers()
    .then((api) => api.members())
    .catch(tolerate);
  return (
    members !== undefined &&
    !members.some(({ name, peerURLs }) => (name ? name === place.name : peerURLs.includes(place.peerUrl)))
  );
}
