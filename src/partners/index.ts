// The five charms, and a cluster of them in memory for another charm to be tested against.

/** The certificate authority, which a `Cluster` deploys as `ca`. */
export { easyrsa } from "../charms/easyrsa/charm.ts";
/** The cluster's database, which a `Cluster` deploys as `etcd`. */
export { etcd } from "../charms/etcd/charm.ts";
/** The balancer in front of the API servers, which a `Cluster` deploys as `lb`. */
export { loadBalancer } from "../charms/kubeapi-load-balancer/charm.ts";
/** The control plane, which a `Cluster` deploys as `cp`. */
export { controlPlane } from "../charms/kubernetes-control-plane/charm.ts";
/** The worker, which a `Cluster` deploys as `w`. */
export { worker } from "../charms/kubernetes-worker/charm.ts";
export type { Charm, OptionValue } from "../juju/index.ts";
export type {
  DeployOptions,
  FakeHost,
  FakePackage,
  MachineSpec,
  MachineView,
  SettleOptions,
  SnapStore,
  TestModel,
  TraceEntry,
} from "../testing/index.ts";
export { Cluster, type ClusterOptions, type WorkersOptions } from "./cluster.ts";
export type { ApiObject, ApiObjectMetadata } from "./objects.ts";
