import { isDeepStrictEqual } from "node:util";
import type { CertificateRequest } from "../../interfaces/tls-certificates/index.ts";
import { type Certificate, type KeyPair, verifyPair } from "../../pki/certificate.ts";
import { lifetimeOf, renewalTime } from "../../pki/lifetime.ts";
import { readSan } from "../../pki/names.ts";
import type { EasyRsa } from "./declarations.ts";

/** When a certificate has to be replaced. One that ends with the root would gain nothing by it. */
export const dueTime = (certificate: Certificate): Date =>
  certificate.notAfter < certificate.issuerNotAfter ? renewalTime(certificate) : certificate.notAfter;

/** Whether a pair is the root's, is not yet due, and lasts no longer than the option allows. */
export function isCurrent({ host, options }: EasyRsa, pair: KeyPair, root: KeyPair): boolean {
  const certificate = verifyPair(pair, root.cert);
  if (!certificate) return false;
  return host.clock.now() < dueTime(certificate) && lifetimeOf(certificate) <= options["certificate-lifetime"];
}

export function fulfils(context: EasyRsa, pair: KeyPair, request: CertificateRequest, root: KeyPair): boolean {
  const certificate = verifyPair(pair, root.cert);
  if (certificate?.commonName !== request.commonName) return false;
  // Asked for no names, EasyRSA puts in the common name.
  const hasDefaultName =
    request.sans.length === 0 && isDeepStrictEqual(certificate.sans, [readSan(request.commonName)]);
  return (
    certificate.isForServer === request.isForServer &&
    (hasDefaultName || isDeepStrictEqual(certificate.sans, request.sans)) &&
    isCurrent(context, pair, root)
  );
}
