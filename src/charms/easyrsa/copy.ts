import { expiryOfAuthority, identify, type KeyPair, verifyPair } from "../../pki/certificate.ts";

/** A CA as found outside the secret, and not yet checked. What is missing of a pair is empty. */
export interface Copy {
  /** Where it is, for messages. */
  readonly place: string;
  readonly root: KeyPair;
  readonly sharedClient: KeyPair | undefined;
}

/** Undefined only if both halves are missing. */
export const pairOf = (cert = "", key = ""): KeyPair | undefined => (cert || key ? { cert, key } : undefined);

/** Why a copy cannot be used, if it cannot. */
export function faultOf({ root, sharedClient }: Copy): string | undefined {
  if (!expiryOfAuthority(root)) return "its certificate or key is missing, unreadable or not the other's";
  if (sharedClient && !verifyPair(sharedClient, root.cert)) return "its client pair is damaged or from another CA";
  return undefined;
}

export const isSameCertificate = (a: string, b: string): boolean => a === b || identify(a) === identify(b);

export const isCopyOf = (root: KeyPair, copy: Copy): boolean =>
  isSameCertificate(root.cert, copy.root.cert) && !faultOf(copy);
