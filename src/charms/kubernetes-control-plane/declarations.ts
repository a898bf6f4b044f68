import * as etcd from "../../interfaces/etcd.ts";
import * as kubeControl from "../../interfaces/kube-control/index.ts";
import * as kubeDns from "../../interfaces/kube-dns.ts";
import * as loadbalancer from "../../interfaces/loadbalancer.ts";
import * as tokens from "../../interfaces/tokens.ts";
import * as vaultKv from "../../interfaces/vault-kv.ts";
import { blocked, type Context, endpoint } from "../../juju/index.ts";
import { frontRequires } from "../../kubernetes/front-address.ts";
import { nodeProvides, nodeRequires } from "../../kubernetes/node/options.ts";
import type { options } from "./options.ts";
import { controlPlanePeers } from "./peers.ts";

export const provides = { ...nodeProvides, "kube-control": kubeControl.provider, tokens: tokens.provider };
export const requires = {
  ...nodeRequires,
  ...frontRequires,
  "vault-kv": vaultKv.requirer,
  "dns-provider": kubeDns.requirer,
  etcd: etcd.requirer,
  "external-cloud-provider": endpoint({ interface: "external_cloud_provider" }),
  "loadbalancer-external": loadbalancer.requirer,
  "loadbalancer-internal": loadbalancer.requirer,
  // Retired. Juju refuses a refresh that drops an endpoint in use, so they stay declared.
  "ceph-client": endpoint({ interface: "ceph-client" }),
  "keystone-credentials": endpoint({ interface: "keystone-credentials" }),
  openstack: endpoint({ interface: "openstack-integration" }),
};
export const peers = { peer: controlPlanePeers, coordinator: endpoint({ interface: "coordinator" }) };

export type ControlPlane = Context<typeof options, typeof provides & typeof requires & typeof peers>;

const SUCCESSORS = {
  "ceph-client": "the ceph-csi charm",
  "keystone-credentials": "the keystone-k8s-auth charm",
  openstack: "the openstack-cloud-controller and cinder-csi charms",
};

export async function refuseRetired({ model, options, report }: ControlPlane): Promise<void> {
  if (options["enable-nvidia-plugin"]) {
    const mend = `juju config ${model.app.name} enable-nvidia-plugin=false`;
    const cause = `The NVIDIA plugin is no longer managed: use nvidia-gpu-operator, and ${mend}`;
    report(blocked(cause, { code: "retired-option", subject: "option enable-nvidia-plugin", mend, isBrief: true }));
  }
  for (const [name, successor] of Object.entries(SUCCESSORS)) {
    for (const relation of await model.relations(name)) {
      const mend = `juju remove-relation ${model.app.name}:${name} ${await relation.appName()}`;
      const cause = `The ${name} relation is retired and does nothing: remove it, and use ${successor}`;
      report(blocked(cause, { code: "retired-relation", mend, isBrief: true }));
    }
  }
}
