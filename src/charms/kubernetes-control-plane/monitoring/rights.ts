import { isDeepStrictEqual } from "node:util";
import type { V1ClusterRole, V1ClusterRoleBinding } from "@kubernetes/client-node";
import type { KubeClient } from "../../../kubernetes/client.ts";
import { MONITORS_GROUP } from "../../../kubernetes/node/name.ts";
import { API_GROUP } from "../api-server/rbac.ts";
import { recallFromApi } from "../api-server/server.ts";
import type { ControlPlane } from "../declarations.ts";

export const STATE_METRICS = { service: "kube-state-metrics", port: 8080 };

const NAME = MONITORS_GROUP;

const ROLE: V1ClusterRole = {
  kind: "ClusterRole",
  rules: [
    { verbs: ["get"], apiGroups: [""], resources: ["nodes/metrics"] },
    // Every node holds such a token, so it reaches no other Service.
    {
      verbs: ["get"],
      apiGroups: [""],
      resources: ["services/proxy"],
      resourceNames: [`${STATE_METRICS.service}:${STATE_METRICS.port}`],
    },
    { verbs: ["get"], nonResourceURLs: ["/metrics"] },
  ],
};

const BINDING: V1ClusterRoleBinding = {
  kind: "ClusterRoleBinding",
  roleRef: { apiGroup: API_GROUP, kind: "ClusterRole", name: NAME },
  subjects: [{ apiGroup: API_GROUP, kind: "Group", name: MONITORS_GROUP }],
};

/** Workers may be monitored while the control plane is not, and `tokens` is the only sign of that. */
export async function grantScraping(context: ControlPlane): Promise<void> {
  const { model, relations } = context;
  if (!(await model.unit.isLeader())) return;
  if (!(await relations["cos-agent"].isRelated()) && (await model.relations("tokens")).length === 0) return;
  await recallFromApi(context, [NAME], ensureRights);
}

async function ensureRights(api: KubeClient): Promise<void> {
  for (const { kind, ...content } of [ROLE, BINDING]) {
    const path = `/apis/${API_GROUP}/v1/${kind?.toLowerCase()}s/${NAME}`;
    const stored = await api.get<object>(path);
    if (isDeepStrictEqual(stored, { ...stored, ...content })) continue;
    await api.apply(
      path,
      { apiVersion: `${API_GROUP}/v1`, kind, metadata: { name: NAME }, ...content },
      "juju-monitoring",
    );
  }
}
