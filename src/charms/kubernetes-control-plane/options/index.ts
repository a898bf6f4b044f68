import { oneOf, option, parseDuration, words } from "../../../juju/index.ts";
import { extraArgsOption } from "../../../kubernetes/extra-settings.ts";
import { frontOptions } from "../../../kubernetes/front-address.ts";
import { labelsOption, nodeOptions } from "../../../kubernetes/node/options.ts";
import { isDnsName, parseTaints } from "../../../kubernetes/node/syntax.ts";
import { kindOf, withoutLogin } from "../../../net/address.ts";
import { type Cidr, parseCidr } from "../../../net/cidr.ts";
import { addonOptions } from "./addons.ts";
import { accessOptions } from "./api-server.ts";

export const options = {
  ...nodeOptions,
  ...frontOptions,
  ...accessOptions,
  ...addonOptions,
  "encrypt-secrets": option.boolean({
    description:
      "Encrypt Secrets in etcd, old ones too, with keys that a Juju secret holds. Turning it off decrypts them. It cannot be combined with Vault.",
    default: false,
  }),
  "allow-privileged": option.string({
    description:
      "Whether pods may run privileged: `true`, `false`, or `auto`, which allows it if the CNI (Calico, Cilium, Kube-OVN) or an NVIDIA runtime needs it.",
    default: "auto",
    parse: oneOf(["auto", "true", "false"]),
  }),
  "api-extra-args": extraArgsOption("the API server"),
  "controller-manager-extra-args": extraArgsOption("the controller manager"),
  "default-cni": option.string({
    description: "With several CNI applications related, the one that pods use. Empty picks the alphabetically first.",
    default: "",
    parse(text) {
      if (!/^[\w.-]*$/.test(text)) throw new Error(`"${text}" is not the name of one application (such as calico)`);
      return text.toLowerCase();
    },
  }),
  dns_domain: option.string({
    description: "The DNS domain under which Services are named.",
    default: "cluster.local",
    parse(text) {
      const domain = text.toLowerCase().replace(/\.$/, "");
      if (!isDnsName(domain)) throw new Error(`"${text}" is not a domain (such as cluster.local)`);
      return domain;
    },
  }),
  "image-registry": option.string({
    description: "The registry, with any path, from which nodes pull the cluster's own images.",
    default: "rocks.canonical.com:443/cdk",
    parse: parseRegistry,
  }),
  labels: labelsOption("node-role.kubernetes.io/control-plane="),
  "register-with-taints": option.string({
    description: "Taints, as `key[=value]:effect` words, that each unit's Node gets when it first registers.",
    default: "node-role.kubernetes.io/control-plane:NoSchedule",
    parse: parseTaints,
  }),
  "scheduler-extra-args": extraArgsOption("the scheduler"),
  "service-cidr": option.string({
    description:
      "The network of Service addresses, or one per IP family with the primary first. Once the cluster is up, a network can only be widened, and a second family added.",
    default: "10.152.183.0/24",
    parse: parseServiceCidrs,
  }),
  "stagger-snap-refreshes": option.boolean({
    description:
      "Give each unit its own 20 minutes of the week in which snapd may apply patch releases, so that no two API servers restart together. If false, the charm does not touch snapd's `refresh.timer`.",
    default: true,
  }),
  "token-grace-period": option.string({
    description:
      "How long the tokens of a unit that has left keep working, unless it is a node that can be shown to be gone. It covers a relation that has ended or is cross-model, and a cloud provider's clean-up. Such as `30m` or `2d`.",
    default: "1h",
    parse: parseDuration,
  }),
};

function parseRegistry(text: string): string {
  const registry = text.replace(/(?<!\/)\/+$/, "");
  if (/^[\w.:[\]-]+(\/[\w.-]+)*$/.test(registry)) return registry;
  const advice = /:\/\/|@/.test(text) ? ": leave out the scheme and any login" : "";
  throw new Error(`"${withoutLogin(text)}" is not a registry${advice} (such as registry.example.com:5000/k8s)`);
}

export function parseServiceCidrs(text: string): [Cidr, ...Cidr[]] {
  const [first = parseCidr(text), ...others] = words(text).map(parseCidr);
  const families = new Set([first, ...others].map(({ network }) => kindOf(network)));
  if (families.size <= others.length)
    throw new Error(`"${text}" has two networks of one family (such as 10.152.183.0/24,fd98::/112)`);
  return [first, ...others];
}
