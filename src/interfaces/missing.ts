import { type BoundEndpoint, blocked, type Relation } from "../juju/index.ts";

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
