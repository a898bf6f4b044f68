import { serveClients } from "./clients.ts";
import type { Etcd } from "./declarations.ts";
import { obtainCertificates } from "./identity.ts";
import { updateMember } from "./member.ts";

/** Tells a CA that is being rotated that the member runs on what it sent, and that its clients do. */
export async function confirmTrust({ relations, need, want }: Etcd): Promise<void> {
  async function ensureInUse() {
    await need(updateMember);
    await need(serveClients);
  }
  async function clientsBehind() {
    const identity = await need(obtainCertificates);
    return [...(await relations.db.clientsBehind(identity)), ...(await relations.proxy.clientsBehind(identity))];
  }
  await want(obtainCertificates);
  await relations.certificates.confirm(ensureInUse, clientsBehind);
}
