import { blocked, type Context, endpoint } from "../../juju/index.ts";

/** Juju refuses a refresh that drops an endpoint in use, so these stay declared. */
export const retiredRequires = {
  "ceph-client": endpoint({ interface: "ceph-client" }),
  "keystone-credentials": endpoint({ interface: "keystone-credentials" }),
  openstack: endpoint({ interface: "openstack-integration" }),
};

const SUCCESSORS = {
  "ceph-client": "the ceph-csi charm",
  "keystone-credentials": "the keystone-k8s-auth charm",
  openstack: "the openstack-cloud-controller and cinder-csi charms",
};

export async function refuseRetired({ model, report }: Context): Promise<void> {
  for (const [name, successor] of Object.entries(SUCCESSORS)) {
    if ((await model.relations(name)).length > 0)
      report(blocked(`The ${name} relation is retired and does nothing: remove it, and use ${successor}`));
  }
}
