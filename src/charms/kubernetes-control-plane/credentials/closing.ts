import type { ControlPlane } from "../declarations.ts";
import { openAgenda } from "./agenda.ts";
import { serveCredentials } from "./issuing.ts";
import { retireReplacedTokens } from "./retiring.ts";
import { revokeDeparted } from "./revocation.ts";

/** Carries over the units that wait for something of which no event will tell, such as the end of a grace period. */
export async function closeAgenda({ model, need }: ControlPlane): Promise<void> {
  if (!(await model.unit.isLeader())) return;
  const { unanswered } = await need(serveCredentials);
  const unfinished = [...(await need(revokeDeparted)), ...unanswered, ...(await need(retireReplacedTokens))];
  (await need(openAgenda)).close(unfinished);
}
