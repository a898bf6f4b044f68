import type { V1PolicyRule } from "@kubernetes/client-node";

const allow = (verbs: string[], apiGroups: string[], resources: string[], name?: string): V1PolicyRule => ({
  verbs,
  apiGroups,
  resources,
  ...(name && { resourceNames: [name] }),
});

const WATCH = ["list", "watch"];
const READ = ["get", ...WATCH];

const CORE = [""];
const NETWORKING = ["networking.k8s.io"];
const COORDINATION = ["coordination.k8s.io"];

const ELECTION = "ingress-controller-leader";

// Rules are compared in order. In this one, units that still run the Python charm find nothing to put back.

export const CLUSTER_RULES = [
  allow(WATCH, CORE, ["configmaps", "endpoints", "nodes", "pods", "secrets", "namespaces"]),
  allow(WATCH, COORDINATION, ["leases"]),
  allow(["get"], CORE, ["nodes"]),
  allow(READ, CORE, ["services"]),
  allow(READ, NETWORKING, ["ingresses"]),
  allow(["create", "patch"], CORE, ["events"]),
  allow(["update"], NETWORKING, ["ingresses/status"]),
  allow(READ, NETWORKING, ["ingressclasses"]),
  allow([...WATCH, "get"], ["discovery.k8s.io"], ["endpointslices"]),
];

export const NAMESPACE_RULES = [
  allow(["get"], CORE, ["namespaces"]),
  allow(READ, CORE, ["configmaps", "pods", "secrets", "endpoints"]),
  allow(READ, CORE, ["services"]),
  allow(READ, ["extensions", ...NETWORKING], ["ingresses"]),
  allow(["update"], ["extensions", ...NETWORKING], ["ingresses/status"]),
  allow(READ, NETWORKING, ["ingressclasses"]),
  allow(["get", "update"], CORE, ["configmaps"], ELECTION),
  allow(["create"], CORE, ["configmaps"]),
  allow(["create", "patch"], CORE, ["events"]),
  allow(["get", "update"], COORDINATION, ["leases"], ELECTION),
  allow(["create"], COORDINATION, ["leases"]),
];
