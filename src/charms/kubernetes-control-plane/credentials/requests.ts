import type { ControlPlane } from "../declarations.ts";

/** Everything that related units ask for. Only the leader reads this. */
export async function readRequests({ relations }: ControlPlane) {
  const nodes = await relations["kube-control"].requests();
  const older = new Set(nodes.filter(({ requestId }) => !requestId).map(({ owner }) => owner));
  return { nodes, extras: await relations.tokens.requests((unit) => older.has(unit)) };
}
