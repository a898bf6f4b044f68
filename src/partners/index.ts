// The five charms, and a cluster of them in memory for another charm to be tested against.

export { easyrsa } from "../charms/easyrsa/charm.ts";
export { etcd } from "../charms/etcd/charm.ts";
export { loadBalancer } from "../charms/kubeapi-load-balancer/charm.ts";
export { controlPlane } from "../charms/kubernetes-control-plane/charm.ts";
export { worker } from "../charms/kubernetes-worker/charm.ts";
export { Cluster, type ClusterOptions, type WorkersOptions } from "./cluster.ts";
export type { ApiObject, ApiObjectMetadata } from "./objects.ts";
