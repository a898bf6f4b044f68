import * as kubeDns from "../../../interfaces/kube-dns.ts";
import { oneOf, option, words } from "../../../juju/index.ts";
import { isDnsName } from "../../../kubernetes/node/syntax.ts";

const parseDnsProvider = oneOf(["auto", "core-dns", "none"]);

function parsePodPrefix(word: string): string {
  if (!/^[a-z0-9.-]+$/i.test(word)) throw new Error(`"${word}" is not the start of a pod's name (such as coredns-)`);
  return word.toLowerCase();
}

export const addonOptions = {
  "default-storage": option.string({
    description:
      "The StorageClass to mark as the only default, once it exists. `auto` marks `ceph-xfs` if no other is marked. Empty leaves the classes alone.",
    default: "auto",
    parse(text) {
      const name = text.toLowerCase();
      if (name && !isDnsName(name)) throw new Error(`"${text}" is not the name of a StorageClass (such as ceph-xfs)`);
      return name;
    },
  }),
  "dns-provider": option.string({
    description:
      "The cluster DNS to deploy: `core-dns`, `auto` (the same) or `none`. A dns-provider relation decides what pods use, not what is deployed.",
    default: "auto",
    parse: (text) => (parseDnsProvider(text) === "none" ? "none" : "core-dns"),
  }),
  "enable-dashboard-addons": option.boolean({
    description: "Whether to deploy the Kubernetes Dashboard. Switching it off deletes namespace kubernetes-dashboard.",
    default: true,
  }),
  "enable-metrics": option.boolean({
    description: "Whether to deploy metrics-server and kube-state-metrics.",
    default: true,
  }),
  "enable-nvidia-plugin": option.string({
    description: "Retired: any value but `false` blocks the unit. Deploy the nvidia-gpu-operator charm instead.",
    default: "false",
    parse: (text) => text.toLowerCase() !== "false",
  }),
  "ignore-kube-system-pods": option.string({
    description: "Prefixes, as words, of the names of kube-system pods that the status should not wait for.",
    default: "",
    parse: (text) => words(text).map(parsePodPrefix),
  }),
};

export const addonRequires = { "dns-provider": kubeDns.requirer };
