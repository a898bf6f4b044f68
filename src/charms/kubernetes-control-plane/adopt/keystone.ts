import type { V1Service } from "@kubernetes/client-node";
import { blocked, ranPython } from "../../../juju/index.ts";
import { recallFromApi } from "../api-server/server.ts";
import type { ControlPlane } from "../declarations.ts";

const KEYSTONE = "/api/v1/namespaces/kube-system/services/k8s-keystone-auth-service";

/** The Python charm finds this Service by itself, and sends it tokens without checking its certificate. */
export async function noticeKeystone(context: ControlPlane): Promise<void> {
  if (!ranPython(context) || context.options["authn-webhook-endpoint"]) return;
  const isThere = await recallFromApi(context, ["keystone"], async (api) => {
    return (await api.get<V1Service>(KEYSTONE))?.metadata?.labels?.["cdk-addons"] ?? "";
  });
  if (isThere === "true")
    throw blocked("Keystone is no longer asked about tokens: set authn-webhook-endpoint and authn-webhook-ca");
}
