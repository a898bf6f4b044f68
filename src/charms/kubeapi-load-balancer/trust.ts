import { runProxy } from "./balancing.ts";
import { obtainCertificates } from "./certificates.ts";
import type { Balancer } from "./declarations.ts";

/** Tells a CA that is being rotated that nginx has loaded what it sent. */
export async function confirmTrust({ relations, need, want }: Balancer): Promise<void> {
  await want(obtainCertificates);
  await relations.certificates.confirm(() => need(runProxy));
}
