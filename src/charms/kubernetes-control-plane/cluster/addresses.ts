import type { Wish } from "../../../interfaces/loadbalancer.ts";
import { type OwnAddresses, ownAddresses } from "../../../juju/index.ts";
import { sharedAddresses } from "../../../kubernetes/front-address.ts";
import { onLoopback, type Server } from "../../../net/url.ts";
import type { ControlPlane } from "../declarations.ts";
import { API_PORT } from "../paths.ts";

export const LOCAL_API = onLoopback(API_PORT);

const BACKEND = { backendPort: API_PORT, healthPath: "/livez" };

export const WISHES = {
  "loadbalancer-internal": { name: "api-server-internal", isPublic: false, listenPort: API_PORT, ...BACKEND },
  "loadbalancer-external": { name: "api-server-external", isPublic: true, listenPort: 443, ...BACKEND },
} satisfies Record<string, Wish>;

export async function findOwnAddresses({ model, need }: ControlPlane): Promise<OwnAddresses> {
  return ownAddresses(model, "kube-control", await need(sharedAddresses));
}

export const internalBalancer = (context: ControlPlane) => balancerOn(context, "loadbalancer-internal");
export const externalBalancer = (context: ControlPlane) => balancerOn(context, "loadbalancer-external");

async function balancerOn({ relations }: ControlPlane, endpoint: keyof typeof WISHES): Promise<Server | undefined> {
  const { name, listenPort } = WISHES[endpoint];
  const address = await relations[endpoint].address(name);
  return address && { address, port: listenPort };
}
