import { serveClients } from "./clients.ts";
import type { Etcd } from "./declarations.ts";
import { obtainCertificates } from "./identity.ts";
import { updateMember } from "./member.ts";

/** Tells a CA that is being rotated that the member runs on what it sent, and has handed that on to its clients. */
export async function confirmTrust({ relations, need, want }: Etcd): Promise<void> {
  await want(obtainCertificates);
  await relations.certificates.confirm(async () => {
    await need(updateMember);
    await need(serveClients);
  });
}
