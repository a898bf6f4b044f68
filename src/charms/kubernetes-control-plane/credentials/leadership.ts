import type { ControlPlane } from "../declarations.ts";

/** Needs nothing, and comes first: a former leader's stale credentials must go however broken the unit is. */
export async function settleLeadership({ model, relations }: ControlPlane): Promise<void> {
  if (await model.unit.isLeader()) {
    await model.app.stampLeader();
    return;
  }
  await relations["kube-control"].withdraw();
  await relations.tokens.withdraw();
}
