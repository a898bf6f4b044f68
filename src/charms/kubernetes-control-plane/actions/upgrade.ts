import { configuredFlag } from "../../../kubernetes/component.ts";
import { upgradeAction } from "../../../kubernetes/upgrade.ts";
import { runApiServer } from "../api-server.ts";
import type { ControlPlane } from "../declarations.ts";
import { nameNode } from "../identity.ts";
import { SNAPS } from "../install.ts";

export const upgrade = upgradeAction(SNAPS, async ({ host, need }: ControlPlane) => {
  if (!configuredFlag(host, "kube-apiserver", "etcd-servers")) return undefined;
  return { name: await need(nameNode), api: await need(runApiServer) };
});
