import { blocked, type Context, waiting } from "../../juju/index.ts";
import type { cloudRequires, Integrator } from "./declarations.ts";
import { IDENTIFY } from "./metadata.ts";
import { type Cloud, cloudOf } from "./vendor.ts";
import { WISHES } from "./wishes.ts";

export interface Member {
  readonly isControlPlane: boolean;
  /** Called only if there is an integrator to tell. */
  clusterName(): Promise<string>;
}

const CLOUDS: readonly (readonly [Integrator, Cloud])[] = [
  ["aws", "aws"],
  ["gcp", "gce"],
  ["azure", "azure"],
];

/** Has the related integrator tag this machine and grant it rights, and waits until that is done. */
export async function integrate(
  { host, model, relations, report }: Context<Record<never, never>, typeof cloudRequires>,
  { isControlPlane, clusterName }: Member,
): Promise<void> {
  const here = cloudOf(host);
  let own: Integrator | undefined;
  for (const [name, cloud] of CLOUDS) {
    if (!(await relations[name].isRelated())) continue;
    if (cloud === here) own = name;
    else report(blocked(`This machine is ${here ? `on ${here}, ` : ""}not on ${cloud}: remove the ${name} relation`));
  }
  if (!own) return;

  const applicant = { cluster: await clusterName(), isControlPlane, charm: model.charmName, modelUuid: model.uuid };
  const identity = (await relations[own].publishedIdentity()) ?? (await IDENTIFY[own](host));
  const pending = await relations[own].request(identity, WISHES[own](applicant));
  if (pending.length > 0) throw waiting(`Waiting for ${pending.join(", ")} to tag this machine and grant it rights`);
}
