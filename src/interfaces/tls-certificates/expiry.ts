import { active, blocked, type Status } from "../../juju/index.ts";
import { DAY_MS } from "../../machine/time.ts";
import { verifyPair } from "../../pki/certificate.ts";
import { dayOf, lifetimeOf } from "../../pki/lifetime.ts";
import type { Identity } from "../../pki/store.ts";

/**
 * What to say of an identity whose end is in sight. A CA that renews does so with a third of the life left, before any of
 * this. It names a date and no countdown, so that the status stays the same from hook to hook.
 */
export function warnOfExpiry({ ca, server, client }: Identity, provider: string, now: Date): Status | undefined {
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
    `${subject} ${left > 0 ? "expires" : "expired"} on ${dayOf(end)}: run ${action} on ${provider} ` +
    `(Python easyrsa: refresh it first; Vault: ${vaults})`;
  return left > Math.min(life / 10, 14 * DAY_MS) ? active(`Ready. ${message}`) : blocked(message).status;
}
