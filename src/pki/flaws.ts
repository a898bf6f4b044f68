import { createPrivateKey, X509Certificate } from "node:crypto";
import { type KeyPair, verifyPair } from "./certificate.ts";

/** The certificates in a PEM text that can be read. */
export function certificatesIn(pem: string): X509Certificate[] {
  return pem.split(/(?=-----BEGIN CERTIFICATE-----)/).flatMap((block) => {
    try {
      return new X509Certificate(block);
    } catch {
      return [];
    }
  });
}

/** Bundles differ while a CA is being replaced, but never in every root. */
export function shareRoot(a: string, b: string): boolean {
  const roots = new Set(certificatesIn(a).map(({ fingerprint256 }) => fingerprint256));
  return a === b || certificatesIn(b).some(({ fingerprint256 }) => roots.has(fingerprint256));
}

const timeOf = (date: string) => new Date(date).toISOString().replace(/\.\d+/, "");

/** Why a pair is of no use for these names, to follow the name of its certificate. Undefined if it is. */
export function flawOf(pair: KeyPair, ca: string, names: readonly string[], now: Date): string | undefined {
  const [leaf] = certificatesIn(pair.cert);
  if (!leaf) return "is missing or damaged";
  const certificate = verifyPair(pair, ca);
  if (!certificate) return fitsKey(leaf, pair.key) ? "does not lead to the CA" : "does not match its key";
  if (certificate.notAfter <= now) return `expired at ${timeOf(leaf.validTo)}`;
  if (new Date(leaf.validFrom) > now) return `is not valid before ${timeOf(leaf.validFrom)}, so a clock is wrong`;

  const roots = certificatesIn(ca);
  const living = roots.filter(({ validTo }) => new Date(validTo) > now);
  if (living.length < roots.length && !verifyPair(pair, living.join(""))) return "comes from a CA that has expired";
  const unnamed = names.filter((name) => !certificate.sans.includes(name));
  return unnamed.length > 0 ? `does not name ${unnamed.join(", ")}` : undefined;
}

/** When a certificate expires, if it is in the last tenth of its life: long after it should have been renewed. */
export function imminentExpiry(cert: string, now: Date): string | undefined {
  const [leaf] = certificatesIn(cert);
  if (!leaf) return undefined;
  const [from, to] = [Date.parse(leaf.validFrom), Date.parse(leaf.validTo)];
  return to - now.getTime() < (to - from - BACKDATED_MS) / 10 ? timeOf(leaf.validTo) : undefined;
}

/** Issuers allow for slow clocks, which is no part of a short certificate's life. */
const BACKDATED_MS = 3_600_000;

function fitsKey(leaf: X509Certificate, key: string): boolean {
  try {
    return leaf.checkPrivateKey(createPrivateKey(key));
  } catch {
    return false;
  }
}
