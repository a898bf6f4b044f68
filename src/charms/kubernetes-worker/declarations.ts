import * as kubeControl from "../../interfaces/kube-control/index.ts";
import * as tokens from "../../interfaces/tokens.ts";
import type { Context } from "../../juju/index.ts";
import { nodeOptions, nodeProvides, nodeRequires } from "../../kubernetes/node/options.ts";
import { ingressOptions, ingressProvides } from "./ingress/declarations.ts";

export const options = { ...nodeOptions, ...ingressOptions };
export const provides = { ...nodeProvides, ...ingressProvides };
export const requires = { ...nodeRequires, "kube-control": kubeControl.requirer, tokens: tokens.requirer };

export type Worker = Context<typeof options, typeof provides & typeof requires>;
