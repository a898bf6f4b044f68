import * as etcd from "../../interfaces/etcd.ts";
import * as kubeControl from "../../interfaces/kube-control/index.ts";
import * as tokens from "../../interfaces/tokens.ts";
import { type Context, endpoint } from "../../juju/index.ts";
import { nodeProvides, nodeRequires } from "../../kubernetes/node/options.ts";
import type { options } from "./options.ts";
import { controlPlanePeers } from "./peers.ts";

export const provides = { ...nodeProvides, "kube-control": kubeControl.provider, tokens: tokens.provider };
export const requires = { ...nodeRequires, etcd: etcd.requirer };
export const peers = { coordinator: endpoint({ interface: "coordinator" }), peer: controlPlanePeers };

export type ControlPlane = Context<typeof options, typeof provides & typeof requires & typeof peers>;
