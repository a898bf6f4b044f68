import { KubeClient } from "../../../kubernetes/client.ts";
import { configuredFlag } from "../../../kubernetes/component.ts";
import { upgradeAction } from "../../../kubernetes/upgrade.ts";
import { LOCAL_API } from "../addresses.ts";
import { obtainCertificates } from "../certificates.ts";
import type { ControlPlane } from "../declarations.ts";
import { nameNode } from "../identity.ts";
import { SNAPS } from "../install.ts";
import { runWebhook } from "../webhook/service.ts";

export const upgrade = upgradeAction(SNAPS, async ({ host, need }: ControlPlane) => {
  if (!configuredFlag(host, "kube-apiserver", "etcd-servers")) return undefined;
  // Not through `runApiServer`: a step runs once in a hook, and that one has to run after the snaps have moved.
  const [{ ca }, { bootstrapToken: token }] = [await need(obtainCertificates), await need(runWebhook)];
  return { name: await need(nameNode), api: new KubeClient(host, { server: LOCAL_API, ca, token }) };
});
