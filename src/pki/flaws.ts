import { createPrivateKey, X509Certificate } from "node:crypto";
import { type KeyPair, splitBundle, validityOf, verifyPair } from "./certificate.ts";
import { lastTenth } from "./lifetime.ts";

/** The certificates in a PEM text that can be read. */
export function certificatesIn(pem: string): X509Certificate[] {
  return splitBundle(pem).flatMap((block) => {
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

const timeOf = (date: Date) => date.toISOString().replace(/\.\d+/, "");

/** Why a pair is of no use for these names, to follow the name of its certificate. Undefined if it is. */
export function flawOf(pair: KeyPair, ca: string, names: readonly string[], now: Date): string | undefined {
  const certificate = verifyPair(pair, ca);
  if (!certificate) {
    const [leaf] = certificatesIn(pair.cert);
    if (!leaf) return "is missing or damaged";
    return isPair({ cert: leaf.toString(), key: pair.key }) ? "does not lead to the CA" : "does not match its key";
  }
  const { issuerNotAfter, notAfter, notBefore, sans } = certificate;
  if (issuerNotAfter <= now) return `comes from a CA that expired at ${timeOf(issuerNotAfter)}`;
  if (notAfter <= now) return `expired at ${timeOf(notAfter)}`;
  if (notBefore > now) return `is not valid before ${timeOf(notBefore)}, so a clock is wrong`;
  const unnamed = names.filter((name) => !sans.includes(name));
  return unnamed.length > 0 ? `does not name ${unnamed.join(", ")}` : undefined;
}

/** When a certificate expires, if that is so near that it should long have been renewed. */
export function imminentExpiry(cert: string, now: Date): string | undefined {
  const validity = validityOf(cert);
  return lastTenth(validity) <= now ? timeOf(validity.notAfter) : undefined;
}

/** False if either is damaged. */
export function isPair({ cert, key }: KeyPair): boolean {
  try {
    return new X509Certificate(cert).checkPrivateKey(createPrivateKey(key));
  } catch {
    return false;
  }
}
