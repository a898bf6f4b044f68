/** The tags and permissions that a node asks its cloud's integrator for. */
import type { Wishes } from "../../interfaces/cloud-integration.ts";
import type { Integrator } from "./declarations.ts";

export interface Applicant {
  readonly cluster: string;
  readonly isControlPlane: boolean;
  readonly charm: string;
  readonly modelUuid: string;
}

export const WISHES: Readonly<Record<Integrator, (applicant: Applicant) => Wishes>> = {
  aws({ cluster, isControlPlane }) {
    const owned = { [`kubernetes.io/cluster/${cluster}`]: "owned" };
    return {
      "instance-tags": { ...owned, ...(isControlPlane && { "k8s.io/role/master": "true" }) },
      "instance-security-group-tags": owned,
      "instance-subnet-tags": owned,
      "object-storage-management-patterns": ["arn:aws:s3:::kubernetes-*"],
      ...enable("instance-inspection", "dns-management", "object-storage-management"),
      ...(isControlPlane && {
        ...enable("network-management", "block-storage-management", "load-balancer-management"),
        ...enable("autoscaling-readonly", "instance-modification", "region-readonly"),
      }),
    };
  },
  gcp: (applicant) => commonWishes(applicant, "instance-labels"),
  azure: (applicant) => ({
    ...commonWishes(applicant, "instance-tags"),
    ...(applicant.isControlPlane && enable("loadbalancer-management")),
  }),
};

function commonWishes({ cluster, isControlPlane, charm, modelUuid }: Applicant, tagsKey: string): Wishes {
  return {
    charm,
    "model-uuid": modelUuid,
    [tagsKey]: { "k8s-io-cluster-name": cluster, ...(isControlPlane && { "k8s-io-role-master": "master" }) },
    ...enable("instance-inspection", "dns", "object-storage-management"),
    ...(isControlPlane && enable("network-management", "block-storage-management", "security-management")),
  };
}

const enable = (...features: string[]) => Object.fromEntries(features.map((feature) => [`enable-${feature}`, true]));
