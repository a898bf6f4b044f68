/** The applications of bundle.yaml that are measured. Each is named after its charm. */
export const CONTROL_PLANE = "kubernetes-control-plane";
export const WORKER = "kubernetes-worker";
export const BALANCER = "kubeapi-load-balancer";
export const EASYRSA = "easyrsa";
export const ETCD = "etcd";

export const CHARMS = [CONTROL_PLANE, WORKER, BALANCER, EASYRSA, ETCD] as const;
