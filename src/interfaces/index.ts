/** The package's `interfaces` export. Each namespace has the endpoints `provider`, `requirer` or both. */
export * as containerRuntime from "./container-runtime.ts";
export * as cosAgent from "./cos-agent/index.ts";
export * as etcd from "./etcd.ts";
export * as http from "./http.ts";
export * as kubeControl from "./kube-control/index.ts";
export * as cni from "./kubernetes-cni.ts";
export * as loadbalancer from "./loadbalancer.ts";
export * as s3 from "./s3.ts";
export * as tlsCertificates from "./tls-certificates/index.ts";
export * as tokens from "./tokens.ts";
