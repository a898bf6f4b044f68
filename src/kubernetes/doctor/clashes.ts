/** Two units that pass for one, as either of them and the control plane all put it. */
import { deleteKey, type Fault, reconcile } from "../../juju/doctor/fault.ts";
import type { Relation } from "../../juju/index.ts";
import { nodeOfUser } from "../node/name.ts";

/** The unit that a refusal says a user belongs to. */
export const holderNamedIn = (refusal = ""): string | undefined => /belongs to (\S+\/\d+)$/.exec(refusal)?.[1];

export const nameClash = (unit: string, holder: string, user: string): Fault => ({
  cause: `${unit} and ${holder} have one node name, ${nodeOfUser(user) ?? user}, and ${holder} had it first`,
  mend: `juju remove-unit ${unit}`,
});

export const idClash = (unit: string, holder: string, { endpoint, id }: Relation): Fault => ({
  cause: `${unit} and ${holder} have one request id on ${endpoint}, so only ${holder} is answered`,
  mend: `${deleteKey(unit, id, "request_id")} && ${reconcile(unit)}`,
});
