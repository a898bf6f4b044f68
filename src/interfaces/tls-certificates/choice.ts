import { covers, verifyPair } from "../../pki/certificate.ts";
import { renewalTime } from "../../pki/lifetime.ts";
import type { Identity } from "../../pki/store.ts";

export interface Offer {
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
