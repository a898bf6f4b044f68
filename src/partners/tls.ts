import { type Certificate, verifyCertificate, verifyPair } from "../pki/certificate.ts";

/** What a daemon has read from its files, or a client has sent. Either half may be missing. */
export interface Pair {
  readonly cert?: string;
  readonly key?: string;
}

/** Undefined unless the certificate leads to a root in `ca`, and is that of the key, if there is one. */
export function verify({ cert, key }: Pair = {}, ca: string | undefined): Certificate | undefined {
  if (!cert || !ca) return undefined;
  return key === undefined ? verifyCertificate(cert, ca) : verifyPair({ cert, key }, ca);
}

/** Whether a client that trusts `ca` takes this server for `name`. */
export const isTrusted = ({ pair }: { readonly pair?: Pair }, ca?: string, name?: string): boolean =>
  name !== undefined && Boolean(verify(pair, ca)?.sans.includes(name));
