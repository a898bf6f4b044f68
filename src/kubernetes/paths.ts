import { identityPaths } from "../pki/store.ts";

/** Strictly confined snaps can read under /root. Other charms know these paths too. */
export const CDK = "/root/cdk";

export const TLS = identityPaths(CDK);

export const ROOT_KUBECONFIG = "/root/.kube/config";
export const KUBELET_KUBECONFIG = `${CDK}/kubeconfig`;
export const PROXY_KUBECONFIG = `${CDK}/kubeproxyconfig`;

/** The command line of a kubectl with admin rights. */
export const KUBECTL = ["/snap/bin/kubectl", `--kubeconfig=${ROOT_KUBECONFIG}`] as const;
