import { isDeepStrictEqual } from "node:util";
import type { CertificateRequest } from "../../interfaces/tls-certificates/index.ts";
import { type KeyPair, verifyPair } from "../../pki/certificate.ts";
import { readSan } from "../../pki/names.ts";

export function fulfils(pair: KeyPair, request: CertificateRequest, root: KeyPair, now: Date): boolean {
  const certificate = verifyPair(pair, root.cert);
  if (certificate?.commonName !== request.commonName) return false;
  // Asked for no names, EasyRSA puts in the common name.
  const hasDefaultName =
    request.sans.length === 0 && isDeepStrictEqual(certificate.sans, [readSan(request.commonName)]);
  return (
    certificate.isForServer === request.isForServer &&
    (hasDefaultName || isDeepStrictEqual(certificate.sans, request.sans)) &&
    certificate.notAfter > now
  );
}
