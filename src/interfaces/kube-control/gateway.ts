/** A worker asks for the gateway on its Node. The control plane's leader runs it, and alone decides what it may read. */
import * as v from "valibot";
import { type Bag, readUntrustedJson } from "../../juju/index.ts";

/** In a worker's data and in the control plane's application data. */
export const GATEWAY = "gateway.v1";

/** `node` is the uid of its Node, so that the leader hears of a new one. A worker that has never asked sends nothing. */
const wish = v.object({ node: v.string(), isWanted: v.boolean() });
export type GatewayWish = v.InferOutput<typeof wish>;
export const readGatewayWish = (bag: Bag): GatewayWish | undefined => readUntrustedJson(wish, bag[GATEWAY]);

const report = v.object({
  /** Those that it serves. */
  namespaces: v.array(v.string()),
  /** The command that adds one. */
  command: v.string(),
  /** How many Nodes run it, once all do. That wakes the last worker to ask. */
  nodes: v.optional(v.number()),
});
export type GatewayReport = v.InferOutput<typeof report>;
export const readGatewayReport = (bag: Bag): GatewayReport | undefined => readUntrustedJson(report, bag[GATEWAY]);

/** Of the Nodes that run it. No kubelet can give it to itself. Its value is the application's name. */
export const GATEWAY_LABEL = "node-restriction.kubernetes.io/juju-gateway";
export const GATEWAY_POD_LABEL = "juju.is/gateway";
export const GATEWAY_PORTS = { web: 80, websecure: 443 };
