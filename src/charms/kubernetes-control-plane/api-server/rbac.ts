import type { V1ClusterRoleBinding } from "@kubernetes/client-node";
import type { KubeClient } from "../../../kubernetes/client.ts";
import { API_SERVER_USER } from "../cluster/certificates.ts";
import type { ControlPlane } from "../declarations.ts";
import { convergeApi } from "./server.ts";

export const API_GROUP = "rbac.authorization.k8s.io";
export const PROXIES_GROUP = "juju:node-proxiers";
const BINDINGS = `/apis/${API_GROUP}/v1/clusterrolebindings`;

const GRANTS = [
  // For `kubectl logs` and `exec`.
  {
    name: "apiserver-kubelet-api-admin",
    role: "system:kubelet-api-admin",
    subject: { kind: "User", name: API_SERVER_USER },
  },
  { name: "juju-node-proxiers", role: "system:node-proxier", subject: { kind: "Group", name: PROXIES_GROUP } },
];

export function grantRights(context: ControlPlane): Promise<void> {
  return convergeApi(context, ["rights"], bindRoles);
}

async function bindRoles(api: KubeClient): Promise<void> {
  for (const { name, role, subject } of GRANTS) {
    if (await api.get(`${BINDINGS}/${name}`)) continue;
    await api.create<V1ClusterRoleBinding>(BINDINGS, {
      apiVersion: `${API_GROUP}/v1`,
      kind: "ClusterRoleBinding",
      metadata: { name },
      roleRef: { apiGroup: API_GROUP, kind: "ClusterRole", name: role },
      subjects: [{ apiGroup: API_GROUP, ...subject }],
    });
  }
}
