// The package's `interfaces` export. Each constant is an endpoint, and the class of its name is what steps get.

export type { KeyPair, Subject } from "../pki/certificate.ts";
export type { Identity } from "../pki/store.ts";
export {
  provider as runtimeProvider,
  type RuntimeProvider,
  type RuntimeRequirer,
  requirer as runtimeRequirer,
} from "./container-runtime.ts";
export {
  type Alert,
  type Catalogue,
  critical,
  type Dashboard,
  graph,
  of,
  type Panel,
  rate,
  stat,
  sum,
  type Unit as PanelUnit,
  warning,
} from "./cos-agent/catalogue.ts";
export { type CosAgentProvider, provider as cosAgentProvider, type ScrapeJob } from "./cos-agent/index.ts";
export type {
  Answer,
  CredentialProvider,
  CredentialRequirer,
  Decision,
  Delivery,
  Format,
  Requester as CredentialRequester,
  Scope,
  Supply,
  Tokens,
} from "./credential-exchange.ts";
export {
  type EtcdConnection,
  type EtcdProvider,
  type EtcdRequirer,
  provider as etcdProvider,
  requirer as etcdRequirer,
} from "./etcd.ts";
export { type HttpProvider, provider as httpProvider } from "./http.ts";
export type { GatewayWish } from "./kube-control/gateway.ts";
export { provider as kubeControlProvider, requirer as kubeControlRequirer } from "./kube-control/index.ts";
export type { Habits, Release } from "./kube-control/orders.ts";
export type { KubeControlProvider, NodeRequest } from "./kube-control/provider.ts";
export type { KubeControlRequirer, Offer } from "./kube-control/requirer.ts";
export type { Errands, Rights } from "./kube-control/rights.ts";
export type { ClusterFacts, NodeTokens, Placement } from "./kube-control/wire.ts";
export {
  type CniProvider,
  type CniRequirer,
  type NodeFacts,
  type PodNetwork,
  provider as cniProvider,
  requirer as cniRequirer,
} from "./kubernetes-cni.ts";
export {
  type BalancerProvider,
  type BalancerRequest,
  type BalancerRequirer,
  type BalancerResponse,
  type Front,
  provider as balancerProvider,
  requirer as balancerRequirer,
  type Wish,
} from "./loadbalancer.ts";
export { requirer as s3Requirer, type S3Requirer } from "./s3.ts";
export { Bucket, type BucketAccess, type StoredObject } from "./s3-client.ts";
export { provider as certificatesProvider, requirer as certificatesRequirer } from "./tls-certificates/index.ts";
export type { Answer as OlderAnswer, Slot } from "./tls-certificates/older-wire.ts";
export type {
  Announcement,
  CertificateRequest,
  CertificatesProvider,
  Proclamation,
  Reply,
  Requester as CertificatesRequester,
} from "./tls-certificates/provider.ts";
export type { CertificatesRequirer } from "./tls-certificates/requirer.ts";
export type { IdentityRequest } from "./tls-certificates/supply.ts";
export type { Refused, Role, Signed, SigningRequest, Stage, Verdicts } from "./tls-certificates/wire.ts";
export {
  type ByUser,
  provider as tokensProvider,
  requirer as tokensRequirer,
  type TokensProvider,
  type TokensRequest,
  type TokensRequirer,
} from "./tokens.ts";
