import { appOf } from "../../../juju/index.ts";
import { hasExpired, validityOf } from "../../../pki/certificate.ts";
import { lastTenth, whenLeft } from "../../../pki/lifetime.ts";
import { keepExpired } from "../backups/expired.ts";
import type { EasyRsa } from "../declarations.ts";
import { unseenUnits } from "../ledger.ts";
import type { Roots } from "../secret.ts";
import { beginRotation, challengeOf, createRoot, endStage, soleRoot } from "./stages.ts";

/** Takes the roots as far as the calendar and the requirers' confirmations allow. */
export async function advanceRoots(context: EasyRsa, found: Roots, keepsWayBack: boolean): Promise<Roots> {
  const now = context.host.clock.now();
  const isNearItsEnd = (cert: string) => now >= lastTenth(validityOf(cert));
  const { root, rotation } = found;
  const next = rotation?.stage === "trust" && !isNearItsEnd(rotation.next.cert) ? rotation.next : undefined;

  // Nothing works under an expired root, so there is no order to keep.
  if (hasExpired(root.cert, now)) {
    await keepExpired(context, root);
    return soleRoot(next ?? (await createRoot(context, root)));
  }

  let roots: Roots = { root, rotation, crossSigned: found.crossSigned.filter((cert) => !hasExpired(cert, now)) };
  // The Python charm knows of one root only.
  const needsSuccessor = rotation ? rotation.stage === "trust" && !next : !keepsWayBack && isNearItsEnd(root.cert);
  if (needsSuccessor) roots = await beginRotation(context, roots, rotation?.stopAfter);
  while (roots.rotation && (isOverdue(roots, now) || (await isStageDone(context, roots))))
    roots = await endStage(context, roots);
  return roots;
}

/**
 * Whether waiting any longer, for a unit or for the operator, would end in an expiry. Whoever has not heard of the new
 * root by then still accepts its certificates, by way of the cross-signed one.
 */
function isOverdue({ root, rotation }: Roots, now: Date): boolean {
  if (rotation?.stage !== "reissue") return now >= whenLeft(validityOf(root.cert), 1 / 20);
  return hasExpired(rotation.previous, now) || now >= lastTenth(validityOf(root.cert));
}

async function isStageDone(context: EasyRsa, roots: Roots): Promise<boolean> {
  if (roots.rotation?.stopAfter === roots.rotation?.stage) return false;
  if (namesOf(await findStragglers(context, roots)).length > 0) return false;
  // A dying unit sees its requirers leave.
  return (await context.model.goalStateIfKnown())?.isDying === false;
}

/** Whom the present stage waits for. */
export interface Stragglers {
  readonly units: readonly string[];
  /** Applications that have a pair by way of a requirer, as etcd's clients do. */
  readonly clients: readonly { readonly name: string; readonly of: string }[];
}

export const namesOf = ({ units, clients }: Stragglers): string[] => [...clients.map(({ name }) => name), ...units];

export async function findStragglers(context: EasyRsa, roots: Roots): Promise<Stragglers> {
  const challenge = challengeOf(roots);
  const requesters = await context.relations.client.requesters();
  const silent = requesters.filter(({ confirmed }) => confirmed !== challenge);
  if (silent.length === 0) {
    // A new leader is shown its requirers one hook at a time.
    const seen = new Set(requesters.flatMap(({ unit, requests }) => (requests.length > 0 ? unit : [])));
    return { units: await unseenUnits(context, seen), clients: [] };
  }

  const confirming = new Set(requesters.flatMap(({ unit, confirmed }) => (confirmed === challenge ? appOf(unit) : [])));
  const units = new Set<string>();
  const providers = new Map<string, string>();
  for (const { unit, awaits } of silent) {
    // One that still waits for clients which its siblings have heard from may be off.
    const clients = awaits && awaits.rotation === challenge && !confirming.has(appOf(unit)) ? awaits.clients : [];
    for (const client of clients) providers.set(client, appOf(unit));
    if (clients.length === 0) units.add(unit);
  }
  // A control plane is both, and its units say more than its name.
  for (const unit of units) providers.delete(appOf(unit));
  return { units: [...units], clients: [...providers].map(([name, of]) => ({ name, of })) };
}
