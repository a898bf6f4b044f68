/** Stand-ins for the subordinate charms that a cluster needs. */
import * as v from "valibot";
import * as runtime from "../interfaces/container-runtime.ts";
import * as cni from "../interfaces/kubernetes-cni.ts";
import { type Charm, defineCharm, endpoint } from "../juju/index.ts";
import { ensureFile, PUBLIC } from "../machine/files.ts";
import { readUntrustedJson } from "../machine/json.ts";
import { parseCidr } from "../net/cidr.ts";

const subordinate = (name: string) => ({ name, summary: name, description: name, subordinate: true });

export const containerd: Charm = defineCharm({
  ...subordinate("containerd"),
  requires: { containerd: runtime.requirer },
  steps: [({ relations }) => relations.containerd.publishSocket("unix:///run/containerd/containerd.sock")],
});

export const calico: Charm = defineCharm({
  ...subordinate("calico"),
  requires: { cni: cni.requirer },
  steps: [
    async ({ host, relations }) => {
      if (!(await relations.cni.nodeFacts())) return;
      ensureFile(host.files, { path: "/etc/cni/net.d/10-calico.conflist", content: "{}", mode: PUBLIC });
      await relations.cni.publish({ cidrs: [parseCidr("192.168.0.0/16")], configFile: "10-calico.conflist" });
    },
  ],
});

export const HA_ADDRESSES = "/etc/corosync/addresses";

/** Leaves the VIPs on the disk, where the fake network looks for a holder. */
export const hacluster: Charm = defineCharm({
  ...subordinate("hacluster"),
  provides: { ha: endpoint({ interface: "hacluster", scope: "container" }, (bound) => bound) },
  requires: { "juju-info": endpoint({ interface: "juju-info", scope: "container" }) },
  steps: [
    async ({ host, relations }) => {
      const [relation] = await relations.ha.relations();
      const [principal] = (await relation?.units()) ?? [];
      const params = readUntrustedJson(v.record(v.string(), v.string()), principal?.data.json_resource_params);
      if (!relation || !params) return;
      const vips = Object.values(params).flatMap((text) => /\b(?:ip|ipv6addr)="(.+?)"/.exec(text)?.[1] ?? []);
      const content = vips.join(" ");
      if (host.files.read(HA_ADDRESSES) !== content) host.files.write(HA_ADDRESSES, content, 0o644);
      relation.ownUnit.update({ clustered: "yes" });
    },
  ],
});
