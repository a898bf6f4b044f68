import * as kubeControl from "../../interfaces/kube-control/index.ts";
import * as tokens from "../../interfaces/tokens.ts";
import type { Context } from "../../juju/index.ts";
import { nodeOptions, nodeProvides, nodeRequires } from "../../kubernetes/node/options.ts";

export const options = nodeOptions;
export const provides = nodeProvides;
export const requires = { ...nodeRequires, "kube-control": kubeControl.requirer, tokens: tokens.requirer };

export type Worker = Context<typeof options, typeof provides & typeof requires>;
