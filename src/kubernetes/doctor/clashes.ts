/** Two units that pass for one, as either of them and the control plane all put it. */
import { deleteKey, type Fault, reconcile } from "../../juju/doctor/fault.ts";
import type { Relation } from "../../juju/index.ts";
import { nodeOfUser } from "../node/name.ts";

/** The refusal of a user that is somebody else's. It crosses the relation as text, and `holderNamedIn` reads it back. */
export const belongsTo = (user: string, holder: string): string => `user ${user} belongs to ${holder}`;

export const holderNamedIn = (refusal = ""): string | undefined => /belongs to (\S+\/\d+)$/.exec(refusal)?.[1];

export const nameClash = (unit: string, holder: string, user: string): Fault => ({
  code: "name-clash",
  cause: `${unit} and ${holder} have one node name, ${nodeOfUser(user) ?? user}, and ${holder} had it first`,
  mend: `juju remove-unit ${unit}`,
});

export const idClash = (unit: string, holder: string, { endpoint, id }: Relation): Fault => ({
  code: "request-id-clash",
  cause: `${unit} and ${holder} have one request id on ${endpoint}, so only ${holder} is answered`,
  mend: `${deleteKey(unit, id, "request_id")} && ${reconcile(unit)}`,
});
