import { active, blocked, type Status, waiting } from "../../../juju/index.ts";
import { some } from "../../../machine/messages.ts";
import { validityOf } from "../../../pki/certificate.ts";
import { dayOf, lastTenth, renewalTime } from "../../../pki/lifetime.ts";
import type { EasyRsa } from "../declarations.ts";
import type { Authority } from "../secret.ts";
import { findStragglers } from "./progress.ts";

const MOST_NAMED = 3;

const STAGES = {
  trust: { awaited: "trust the new root", reached: "both roots trusted" },
  reissue: { awaited: "run on the new certificates", reached: "every certificate reissued" },
};

/** What there is to say of a rotation that is under way or will be needed. */
export async function describeRoots(context: EasyRsa, authority: Authority): Promise<Status | undefined> {
  const { root, rotation, keepsWayBack } = authority;
  if (rotation) {
    const { awaited, reached } = STAGES[rotation.stage];
    const { units, clients } = await findStragglers(context, authority);
    // Clients come first, since `force` for the sake of a dead unit would pass over them too.
    const stragglers = [...clients.map(({ name, of }) => `${of}'s client ${name}`), ...units];
    if (stragglers.length === 0) return active(`The CA's rotation is held with ${reached}: run rotate-ca to go on`);
    const named = some(stragglers, MOST_NAMED);
    const whose = clients.length > 1 ? "their" : "its";
    const when = clients.length > 0 ? `once ${whose} pods and daemons have restarted` : "if they cannot";
    return waiting(`Rotating the CA: waiting for ${named} to ${awaited} (${when}, rotate-ca force=true)`).status;
  }

  const [validity, now] = [validityOf(root.cert), context.host.clock.now()];
  if (now < renewalTime(validity)) return undefined;
  const expiry = `The CA expires on ${dayOf(validity.notAfter)}`;
  if (!keepsWayBack)
    return active(`${expiry}: run rotate-ca, or that starts by itself on ${dayOf(lastTenth(validity))}`);
  const message = `${expiry}: run finish-migration, then rotate-ca`;
  return now < lastTenth(validity) ? active(message) : blocked(message).status;
}
