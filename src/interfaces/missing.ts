/** What an endpoint can lack: its relation, or an answer. `subject` is the check in `doctor` that looks into it. */
import { type BoundEndpoint, blocked, type Relation, type Unmet, waiting } from "../juju/index.ts";

/** The relation of an endpoint that takes one. Without it the unit blocks, showing the command that makes it. */
export async function requireRelation(endpoint: BoundEndpoint, usualPartner: string): Promise<Relation> {
  const [relation] = await endpoint.relations();
  if (relation) return relation;
  throw missingRelation(endpoint, usualPartner);
}

export const missingRelation = ({ name, model }: BoundEndpoint, usualPartner: string) =>
  blocked(`Missing ${name} relation`, {
    code: "missing-relation",
    subject: `${name}-relation`,
    mend: `juju integrate ${model.app.name}:${name} ${usualPartner}`,
  });

export async function unansweredOn(relation: Relation, message: string, subject?: string): Promise<Unmet> {
  return waiting(message, { code: "unanswered", ...(await about(relation, subject)) });
}

/** The far side has said no, or said something that cannot be used. */
export async function refusedOn(relation: Relation, message: string, subject?: string): Promise<Unmet> {
  return blocked(message, { code: "refused", ...(await about(relation, subject)) });
}

async function about(relation: Relation, subject = `${relation.endpoint}-relation`) {
  return { subject, look: `juju status ${(await relation.appName()) ?? ""}`.trim() };
}
