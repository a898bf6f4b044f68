import * as runtime from "../../interfaces/container-runtime.ts";
import * as cosAgent from "../../interfaces/cos-agent/index.ts";
import * as cni from "../../interfaces/kubernetes-cni.ts";
import * as tls from "../../interfaces/tls-certificates/index.ts";
import { type Context, option, parseDuration } from "../../juju/index.ts";
import { parseMapping } from "../../machine/mapping.ts";
import { parseChannel } from "../../machine/snaps.ts";
import type { KernelParameters } from "../../machine/sysctl.ts";
import { HOUR_MS } from "../../machine/time.ts";
import { cloudRequires } from "../cloud.ts";
import { extraArgsOption, extraConfigOption } from "../settings/extra.ts";
import { filesOptions } from "../settings/files.ts";
import { parseLabels } from "./syntax.ts";

const DEFAULT_SYSCTL = [
  "net.ipv4.conf.all.forwarding: 1",
  "net.ipv4.conf.all.rp_filter: 1",
  ...["ipv4", "ipv6"].flatMap((family) =>
    [128, 28672, 32768].map((limit, n) => `net.${family}.neigh.default.gc_thresh${n + 1}: ${limit}`),
  ),
  "fs.inotify.max_user_instances: 8192",
  "fs.inotify.max_user_watches: 1048576",
  "kernel.panic: 10",
  "kernel.panic_on_oops: 1",
  "vm.overcommit_memory: 1",
];

/** With `protectKernelDefaults`, the kubelet refuses to start on any other values. */
export const KUBELET_EXPECTS: KernelParameters = {
  "kernel.keys.root_maxbytes": "25000000",
  "kernel.keys.root_maxkeys": "1000000",
  "kernel.panic": "10",
  "kernel.panic_on_oops": "1",
  "vm.overcommit_memory": "1",
  "vm.panic_on_oom": "0",
};

export const labelsOption = (defaultLabels: string) =>
  option.string({
    description:
      "Labels for each unit's Node, as `key=value` words. A label that leaves the option leaves the Node, and `key-` removes any other. For those that Kubernetes reserves, a worker needs the control plane's reserved-labels.",
    default: defaultLabels,
    parse: parseLabels,
  });

/** What both charms that run a kubelet declare. */
export const nodeOptions = {
  channel: option.string({
    description:
      "Snap channel of Kubernetes. A change within a minor version rolls out by itself, and is reverted where it fails; one across minor versions waits for `upgrade-cluster`, or for each unit's `upgrade`.",
    default: "1.35/stable",
    parse: parseChannel,
  }),
  "drain-timeout": option.string({
    description:
      "How long the Node of a unit that is being removed may take to drain, up to `1h`. It is then deleted, whatever disruption budgets say. `0` skips the drain. A worker gets the shorter of its own and the control plane's. It also limits the drain before a change to the kubelet's CPU or memory manager. `upgrade-cluster` and `reboot-nodes` wait this long in one hook, and then try again in each `update-status`.",
    default: "2m",
    parse(text) {
      const timeoutMs = parseDuration(text);
      if (timeoutMs > HOUR_MS) throw new Error(`"${text}" is over 1h: for a longer drain, use the drain action`);
      return timeoutMs;
    },
  }),
  ...filesOptions,
  "ignore-missing-cni": option.flag(
    "Do not block without a `cni` relation, for a pod network that is installed by other means. The unit waits until that makes its Node Ready.",
  ),
  "kubelet-extra-args": extraArgsOption("the kubelet"),
  "kubelet-extra-config": extraConfigOption("the kubelet", "{maxPods: 200}"),
  labels: labelsOption(""),
  "proxy-extra-args": extraArgsOption("kube-proxy"),
  "proxy-extra-config": extraConfigOption("kube-proxy", "{mode: ipvs}"),
  sysctl: option.string({
    description:
      "Kernel parameters, as a YAML mapping. A container shares its host's kernel, so there they have to be set on the host.",
    default: `{${DEFAULT_SYSCTL.join(", ")}}`,
    verbatim: true,
    parse: parseKernelParameters,
  }),
};

export const nodeProvides = {
  cni: cni.provider,
  "container-runtime": runtime.provider,
  "cos-agent": cosAgent.provider,
};
export const nodeRequires = { certificates: tls.requirer, ...cloudRequires };

export const nodeResources = {
  "cni-plugins": {
    type: "file",
    filename: "cni-plugins.tar.gz",
    description:
      "The reference CNI plugins, for /opt/cni/bin. Without it they come from the containernetworking-plugins package.",
  },
} as const;

export type NodeContext = Context<typeof nodeOptions, typeof nodeProvides & typeof nodeRequires>;

function parseKernelParameters(text: string): KernelParameters {
  const example = "{vm.swappiness: 10}";
  const entries = Object.entries(parseMapping(text, example, { asText: true })).map(([key, given]) => {
    const value = typeof given === "string" ? given.trim() : "";
    if (!/^\w[\w./*-]*$/.test(key) || !/[./]/.test(key) || !/^[\t\P{Cc}]+$/u.test(value))
      throw new Error(`"${key}" is not a parameter with one value (such as ${example})`);
    const name = key.replaceAll("/", ".");
    const expected = KUBELET_EXPECTS[name] ?? value;
    if (value !== expected) throw new Error(`the kubelet starts only with ${name}: ${expected}`);
    return [key, value];
  });
  return Object.fromEntries(entries);
}
