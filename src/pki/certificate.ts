import { createPrivateKey, X509Certificate } from "node:crypto";
import type { Validity } from "./lifetime.ts";
import { readSan, sortedSans } from "./names.ts";

/** PEM. `cert` may be followed by its intermediates. */
export interface KeyPair {
  readonly cert: string;
  readonly key: string;
}

export interface Subject {
  readonly commonName: string;
  /** Canonical and sorted. */
  readonly sans: readonly string[];
}

export interface Certificate extends Subject, Validity {
  /** When the first of the certificates between this one and its root expires, the root included. */
  readonly issuerNotAfter: Date;
  readonly isForServer: boolean;
}

/** WebCrypto's names, by OpenSSL's. */
export const CURVES: Readonly<Record<string, string>> = { prime256v1: "P-256", secp384r1: "P-384", secp521r1: "P-521" };

const SERVER_AUTH = "1.3.6.1.5.5.7.3.1";

/** OpenSSL takes over a millisecond for each pair, and several steps ask about the same one. */
const verdicts = new Map<string, { key: string; byCa: Map<string, Certificate | undefined> }>();
const MOST_VERDICTS = 1000;

/** What a pair certifies. Undefined unless the key is the certificate's own and the certificate leads to a root in `ca`. */
export function verifyPair(pair: KeyPair, ca: string): Certificate | undefined {
  let known = verdicts.get(pair.cert);
  if (known?.key !== pair.key) {
    if (verdicts.size >= MOST_VERDICTS) verdicts.clear();
    known = { key: pair.key, byCa: new Map() };
    verdicts.set(pair.cert, known);
  }
  if (!known.byCa.has(ca)) known.byCa.set(ca, inspect(pair, ca));
  return known.byCa.get(ca);
}

function inspect({ cert, key }: KeyPair, ca: string): Certificate | undefined {
  try {
    const [leaf, ...intermediates] = parseBundle(cert);
    if (!leaf?.checkPrivateKey(createPrivateKey(key))) return undefined;
    const issuers = issuersOf(leaf, intermediates, parseBundle(ca));
    if (!issuers) return undefined;
    const names = leaf.subjectAltName?.split(", ") ?? [];
    return {
      commonName: commonNameOf(leaf),
      sans: sortedSans(names.flatMap((name) => readSan(name.replace(/^(DNS|IP Address):/, "")) ?? [])),
      ...datesOf(leaf),
      issuerNotAfter: new Date(Math.min(...issuers.map(({ validTo }) => Date.parse(validTo)))),
      isForServer: leaf.keyUsage?.includes(SERVER_AUTH) ?? true,
    };
  } catch {
    return undefined;
  }
}

/** Tells certificates apart, whatever text surrounds their PEM. Undefined if there is none. */
export function identify(cert: string): string | undefined {
  try {
    return parseBundle(cert)[0]?.fingerprint256;
  } catch {
    return undefined;
  }
}

/** When a CA expires. Undefined unless the pair is a CA's, with a plain key of its own that the issuer can sign with. */
export function expiryOfAuthority({ cert, key }: KeyPair): Date | undefined {
  try {
    const [root] = parseBundle(cert);
    const secret = createPrivateKey(key);
    const canSign = secret.asymmetricKeyType === "rsa" || (secret.asymmetricKeyDetails?.namedCurve ?? "") in CURVES;
    return canSign && root?.ca && root.checkPrivateKey(secret) ? new Date(root.validTo) : undefined;
  } catch {
    return undefined;
  }
}

/** Throws unless there is a certificate in the text. */
export const validityOf = (cert: string): Validity => datesOf(new X509Certificate(cert));

export function hasExpired(cert: string, now: Date): boolean {
  try {
    return validityOf(cert).notAfter <= now;
  } catch {
    return false;
  }
}

const datesOf = ({ validFrom, validTo }: X509Certificate): Validity => ({
  notBefore: new Date(validFrom),
  notAfter: new Date(validTo),
});

export const covers = (certificate: Pick<Subject, "sans">, sans: readonly string[]): boolean =>
  sans.every((san) => certificate.sans.includes(san));

/** Whether a unit's server certificate is good for an address. */
export function certifies({ ca, server }: { ca: string; server: KeyPair }, address: string): boolean {
  return verifyPair(server, ca)?.sans.includes(address) ?? false;
}

/** Not from `toLegacyObject`: on Node 20, calling that before TLS is loaded breaks every later connection. */
function commonNameOf({ subject = "" }: X509Certificate): string {
  const escaped = /^CN=(.*)/ms.exec(subject)?.[1]?.split("\n")[0] ?? "";
  return escaped.replace(
    /\\(?:([0-9A-F]{2})|(.))/g,
    (_, hex, plain) => plain ?? String.fromCharCode(Number(`0x${hex}`)),
  );
}

/** Each certificate's PEM, without the text around it. */
export const splitBundle = (pem: string): string[] =>
  (pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? []).map((block) => `${block}\n`);

const parseBundle = (pem: string) => splitBundle(pem).map((block) => new X509Certificate(block));

/** The way from a certificate to one of the roots, if there is one. */
function issuersOf(
  certificate: X509Certificate,
  intermediates: X509Certificate[],
  roots: X509Certificate[],
): X509Certificate[] | undefined {
  const issued = (issuer: X509Certificate) => certificate.checkIssued(issuer) && certificate.verify(issuer.publicKey);
  const root = roots.find(issued);
  if (root) return [root];
  const next = intermediates.findIndex(issued);
  const issuer = intermediates[next];
  const rest = issuer && issuersOf(issuer, intermediates.toSpliced(next, 1), roots);
  return rest && [issuer, ...rest];
}
