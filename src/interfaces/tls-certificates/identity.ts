/** Judging a unit's certificates: which of those on offer to take, and whether they are about to expire. */
import { leaderOf } from "../../juju/doctor/fault.ts";
import { blocked, type Unmet } from "../../juju/index.ts";
import { DAY_MS } from "../../machine/time.ts";
import { covers, verifyPair } from "../../pki/certificate.ts";
import { dayOf, lifetimeOf, renewalTime } from "../../pki/lifetime.ts";
import type { Identity } from "../../pki/store.ts";

interface Offer {
  readonly identity: Identity;
  readonly edition: number;
}

/**
 * The index of the best offer, or -1. An answer carries no echo of its request and a former leader's may linger, so each
 * is judged by its edition and by what it certifies. Until it is due for renewal, the `installed` certificate beats one
 * that is merely newer, which spares a restart.
 */
export function chooseOffer(
  offers: readonly Offer[],
  sans: readonly string[],
  installed: string | undefined,
  now: Date,
): number {
  const usable = offers.flatMap(({ identity, edition }, index) => {
    const [server, client] = [verifyPair(identity.server, identity.ca), verifyPair(identity.client, identity.ca)];
    if (!server || !client || server.notAfter <= now || !covers(server, sans)) return [];
    return {
      index,
      edition,
      ca: identity.ca,
      surplus: server.sans.length - sans.length,
      recency: server.notBefore.getTime() + client.notBefore.getTime(),
      isKept: identity.server.cert === installed && now < renewalTime(server),
    };
  });
  const [best] = usable.sort((a, b) => b.edition - a.edition || a.surplus - b.surplus || b.recency - a.recency);
  const equals = usable.filter(
    ({ edition, ca, surplus }) => edition === best?.edition && ca === best.ca && surplus === best.surplus,
  );
  return (equals.find(({ isKept }) => isKept) ?? best)?.index ?? -1;
}

export interface Expiry {
  /** It names a date and no countdown, so that a status stays the same from hook to hook. */
  readonly message: string;
  /** The one of easyrsa's that puts it off. */
  readonly action: string;
  readonly isUrgent: boolean;
}

/** Undefined unless the end is in sight. A CA that renews does so with a third of the life left, before any of this. */
export function findExpiry(
  { ca, server, client }: Identity,
  provider: string | undefined,
  now: Date,
): Expiry | undefined {
  const [first] = [server, client]
    .flatMap((pair) => verifyPair(pair, ca) ?? [])
    .map((leaf) => ({ leaf, end: new Date(Math.min(leaf.notAfter.getTime(), leaf.issuerNotAfter.getTime())) }))
    .sort((a, b) => a.end.getTime() - b.end.getTime());
  if (!first) return undefined;
  const { leaf, end } = first;
  const [left, life] = [end.getTime() - now.getTime(), lifetimeOf(leaf)];
  if (left > Math.min(life / 4, 90 * DAY_MS)) return undefined;

  const [subject, action, vaults] =
    end < leaf.issuerNotAfter
      ? ["A certificate", "renew-certificates", "reissue-certificates"]
      : ["The CA", "rotate-ca", "replace its CA"];
  const message =
    `${subject} ${left > 0 ? "expires" : "expired"} on ${dayOf(end)}: run ${action} on ${provider ?? "the CA"} ` +
    `(Python easyrsa: refresh it first; Vault: ${vaults})`;
  return { message, action, isUrgent: left <= Math.min(life / 10, 14 * DAY_MS) };
}

export function expiryFault({ message, action }: Expiry, provider: string | undefined): Unmet {
  const advice = provider && { mend: `juju run ${leaderOf(provider)} ${action}` };
  return blocked(message, { code: "certificate-expiring", subject: "certificates", isBrief: true, ...advice });
}
