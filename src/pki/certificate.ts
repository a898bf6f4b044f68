import { createPrivateKey, X509Certificate } from "node:crypto";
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

export interface Certificate extends Subject {
  readonly notAfter: Date;
  readonly isForServer: boolean;
}

/** WebCrypto's names, by OpenSSL's. */
export const CURVES: Readonly<Record<string, string>> = { prime256v1: "P-256", secp384r1: "P-384", secp521r1: "P-521" };

const SERVER_AUTH = "1.3.6.1.5.5.7.3.1";

/** OpenSSL takes over a millisecond for each pair, and several steps ask about the same one. */
const verdicts = new Map<string, { key: string; ca: string; certificate: Certificate | undefined }>();
const MOST_VERDICTS = 1000;

/** What a pair certifies. Undefined unless the key is the certificate's own and the certificate leads to a root in `ca`. */
export function verifyPair(pair: KeyPair, ca: string): Certificate | undefined {
  const known = verdicts.get(pair.cert);
  if (known?.key === pair.key && known.ca === ca) return known.certificate;
  if (verdicts.size >= MOST_VERDICTS) verdicts.clear();
  const certificate = inspect(pair, ca);
  verdicts.set(pair.cert, { key: pair.key, ca, certificate });
  return certificate;
}

function inspect({ cert, key }: KeyPair, ca: string): Certificate | undefined {
  try {
    const [leaf, ...intermediates] = parseBundle(cert);
    if (!leaf?.checkPrivateKey(createPrivateKey(key)) || !leadsTo(leaf, intermediates, parseBundle(ca)))
      return undefined;
    const names = leaf.subjectAltName?.split(", ") ?? [];
    return {
      commonName: commonNameOf(leaf),
      sans: sortedSans(names.flatMap((name) => readSan(name.replace(/^(DNS|IP Address):/, "")) ?? [])),
      notAfter: new Date(leaf.validTo),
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

function parseBundle(pem: string): X509Certificate[] {
  const blocks = pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  return blocks.map((block) => new X509Certificate(block));
}

function leadsTo(certificate: X509Certificate, intermediates: X509Certificate[], roots: X509Certificate[]): boolean {
  const issued = (issuer: X509Certificate) => certificate.checkIssued(issuer) && certificate.verify(issuer.publicKey);
  if (roots.some(issued)) return true;
  const next = intermediates.findIndex(issued);
  const issuer = intermediates[next];
  return issuer !== undefined && leadsTo(issuer, intermediates.toSpliced(next, 1), roots);
}
