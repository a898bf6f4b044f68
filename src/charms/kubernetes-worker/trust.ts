import { obtainCertificates, shareKubeconfig } from "./credentials.ts";
import type { Worker } from "./declarations.ts";
import { runKubelet, runProxy } from "./node.ts";

/** Tells a CA that is being rotated that every daemon and kubeconfig has what it sent. These steps need the failover proxy's. */
export async function confirmTrust({ relations, need, want }: Worker): Promise<void> {
  await want(obtainCertificates);
  await relations.certificates.confirm(async () => {
    for (const user of [shareKubeconfig, runKubelet, runProxy]) await need(user);
  });
}
