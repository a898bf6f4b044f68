/** Cluster facts and node credentials, from the control plane to workers and add-ons. */
export { GATEWAY_LABEL, GATEWAY_POD_LABEL, GATEWAY_PORTS, type GatewayReport } from "./gateway.ts";
export { type Order, orderSchema, type Progress, type Release, readProgress, readRelease } from "./orders.ts";
export { type NodeRequest, provider } from "./provider.ts";
export { type Offer, offerIn, requirer } from "./requirer.ts";
export { allowsLabel, commandToAllow, needsAdmin, type Rights } from "./rights.ts";
export type { NodeTokens } from "./wire.ts";
