import * as runtime from "../../../src/interfaces/container-runtime.ts";
import * as ha from "../../../src/interfaces/hacluster.ts";
import * as cni from "../../../src/interfaces/kubernetes-cni.ts";
import { defineCharm, endpoint } from "../../../src/juju/index.ts";
import { parseCidr } from "../../../src/net/cidr.ts";

const subordinate = (name, definition) =>
  defineCharm({ name, summary: name, description: name, subordinate: true, ...definition });

export const containerd = subordinate("containerd", {
  requires: { containerd: runtime.requirer },
  steps: [({ relations }) => relations.containerd.publishSocket("unix:///run/containerd/containerd.sock")],
});

export const calico = subordinate("calico", {
  requires: { cni: cni.requirer },
  steps: [
    async ({ relations }) => {
      if (await relations.cni.nodeFacts())
        await relations.cni.publish({ cidrs: [parseCidr("192.168.0.0/16")], configFile: "10-calico.conflist" });
    },
  ],
});

export const HA_ADDRESSES = "/etc/corosync/addresses";

/** Leaves the VIPs on the disk, where the fake network looks for a holder. */
export const hacluster = subordinate("hacluster", {
  provides: { ha: ha.provider },
  requires: { "juju-info": endpoint({ interface: "juju-info", scope: "container" }) },
  steps: [
    async ({ host, relations }) => {
      const resources = await relations.ha.resources();
      if (!resources) return;
      const content = resources.vips.join(" ");
      if (host.files.read(HA_ADDRESSES) !== content) host.files.write(HA_ADDRESSES, content, 0o644);
      await relations.ha.announceClustered();
    },
  ],
});

/** Keeps a machine in the model after its other units have gone. */
export const ubuntu = defineCharm({ name: "ubuntu", summary: "Nothing", description: "Nothing", steps: [] });
