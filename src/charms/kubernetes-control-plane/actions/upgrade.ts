import { configuredFlag } from "../../../kubernetes/component.ts";
import { upgradeAction } from "../../../kubernetes/upgrade.ts";
import type { ControlPlane } from "../declarations.ts";
import { nameNode } from "../identity.ts";
import { SNAPS } from "../install.ts";
import { connectLocally } from "../lease.ts";

async function locate(context: ControlPlane) {
  const { host, need } = context;
  if (!configuredFlag(host, "kube-apiserver", "etcd-servers")) return undefined;
  return { name: await need(nameNode), api: await connectLocally(context) };
}

export const upgrade = upgradeAction(SNAPS, locate);
