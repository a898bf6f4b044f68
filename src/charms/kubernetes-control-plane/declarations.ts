import * as etcd from "../../interfaces/etcd.ts";
import * as kubeControl from "../../interfaces/kube-control/index.ts";
import * as loadbalancer from "../../interfaces/loadbalancer.ts";
import * as tokens from "../../interfaces/tokens.ts";
import * as vaultKv from "../../interfaces/vault-kv.ts";
import { type Context, endpoint } from "../../juju/index.ts";
import { frontRequires } from "../../kubernetes/front-address.ts";
import { nodeProvides, nodeRequires } from "../../kubernetes/node/options.ts";
import { addonRequires } from "./options/addons.ts";
import type { options } from "./options/index.ts";
import { controlPlanePeers } from "./peers.ts";
import { retiredRequires } from "./retired.ts";

export const provides = { ...nodeProvides, "kube-control": kubeControl.provider, tokens: tokens.provider };
export const requires = {
  ...nodeRequires,
  ...frontRequires,
  ...addonRequires,
  "vault-kv": vaultKv.requirer,
  ...retiredRequires,
  etcd: etcd.requirer,
  "external-cloud-provider": endpoint({ interface: "external_cloud_provider" }),
  "loadbalancer-external": loadbalancer.requirer,
  "loadbalancer-internal": loadbalancer.requirer,
};
export const peers = { peer: controlPlanePeers, coordinator: endpoint({ interface: "coordinator" }) };

export type ControlPlane = Context<typeof options, typeof provides & typeof requires & typeof peers>;
