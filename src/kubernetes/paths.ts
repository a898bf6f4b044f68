/** Where things are on a node. */
import { identityPaths } from "../pki/store.ts";

/** Strictly confined snaps can read under /root. Other charms know these paths too. */
export const CDK = "/root/cdk";

export const TLS = identityPaths(CDK);

export const ROOT_KUBECONFIG = "/root/.kube/config";
export const KUBELET_KUBECONFIG = `${CDK}/kubeconfig`;
export const KUBELET_CONFIG = `${CDK}/kubelet/config.yaml`;
export const PROXY_KUBECONFIG = `${CDK}/kubeproxyconfig`;

/** Each comes as a snap of the same name. */
export const DAEMONS = ["kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kube-proxy"];

export const argsFileOf = (daemon: string) => `/var/snap/${daemon}/current/args`;

/** The command line of a kubectl with admin rights. */
export const KUBECTL = ["/snap/bin/kubectl", `--kubeconfig=${ROOT_KUBECONFIG}`] as const;

/** Where each daemon serves its metrics, unless it is moved. All but kube-proxy serve their health there too, over TLS. */
export const PORTS = {
  "kube-controller-manager": 10257,
  "kube-scheduler": 10259,
  kubelet: 10250,
  "kube-proxy": 10249,
} as const;
