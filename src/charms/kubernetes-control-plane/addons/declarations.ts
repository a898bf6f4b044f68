import * as kubeDns from "../../../interfaces/kube-dns.ts";
import { option, words } from "../../../juju/index.ts";

export const addonOptions = {
  "default-storage": option.string({
    description:
      "The StorageClass to mark as the only default, once it exists. `auto` marks `ceph-xfs` if no other is marked. Empty leaves the classes alone.",
    default: "auto",
    parse: (text) => text.trim(),
  }),
  "dns-provider": option.string({
    description:
      "The cluster DNS to deploy: `core-dns`, `auto` (the same) or `none`. A dns-provider relation decides what pods use, not what is deployed.",
    default: "auto",
    parse(text) {
      const choice = text.trim().toLowerCase();
      if (choice === "auto" || choice === "core-dns") return "core-dns";
      if (choice === "none") return "none";
      throw new Error(`"${text}" is not auto, core-dns or none`);
    },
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
    parse: (text) => text.trim().toLowerCase() !== "false",
  }),
  "ignore-kube-system-pods": option.string({
    description: "Prefixes, as words, of the names of kube-system pods that the status should not wait for.",
    default: "",
    parse: words,
  }),
};

export const addonRequires = { "dns-provider": kubeDns.requirer };
