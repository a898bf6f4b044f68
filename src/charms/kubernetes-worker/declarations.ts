import * as kubeControl from "../../interfaces/kube-control/index.ts";
import * as tokens from "../../interfaces/tokens.ts";
import { type Context, option, parseBatch, words } from "../../juju/index.ts";
import { nodeOptions, nodeProvides, nodeRequires } from "../../kubernetes/node/options.ts";
import { parseTaints } from "../../kubernetes/node/syntax.ts";
import { parseChannel } from "../../machine/snaps.ts";
import { parseSan } from "../../pki/names.ts";
import { ingressOptions, ingressProvides } from "./ingress-options.ts";

export const options = {
  ...nodeOptions,
  ...ingressOptions,
  channel: option.string({
    description:
      "Empty follows the control plane. A snap channel pins this application to it, though never to a later minor version than the API servers'. A change within a minor version rolls out by itself; one across minor versions waits for `upgrade-cluster`, or for each unit's `upgrade`.",
    default: "",
    parse: (text) => text && parseChannel(text),
  }),
  extra_sans: option.string({
    description: "More host names and IP addresses for the certificate of each unit's kubelet.",
    default: "",
    parse: (text) => words(text).map(parseSan),
  }),
  "rollout-batch": option.string({
    description:
      "How many units restart their daemons at once, as a number or a percentage such as `25%`. One unit always tries a change first.",
    default: "10%",
    parse: parseBatch,
  }),
  taints: option.string({
    description:
      "Taints for each unit's Node, as `key[=value]:effect` words. A new Node registers with them, and one that leaves the option leaves the Node.",
    default: "",
    parse: parseTaints,
  }),
};
export const provides = { ...nodeProvides, ...ingressProvides };
export const requires = { ...nodeRequires, "kube-control": kubeControl.requirer, tokens: tokens.requirer };

export type Worker = Context<typeof options, typeof provides & typeof requires>;
