// This module is heavy. Import it dynamically, on the path that signs.
import "reflect-metadata";
import { createPrivateKey, createPublicKey, type KeyObject, webcrypto, X509Certificate } from "node:crypto";
import * as x509 from "@peculiar/x509";
import type { Host } from "../machine/host.ts";
import { isIp, readAddress } from "../net/address.ts";
import { CURVES, type KeyPair, type Subject } from "./certificate.ts";

const HOUR_MS = 3_600_000;
const LIFETIME_MS = 3650 * 24 * HOUR_MS;

const { digitalSignature, keyEncipherment, keyCertSign, cRLSign } = x509.KeyUsageFlags;
const { serverAuth, clientAuth } = x509.ExtendedKeyUsage;

/** A new self-signed root. */
export function createAuthority(host: Host, commonName: string): Promise<KeyPair> {
  return sign(host, host.generateKey("ecdsa-p256"), commonName, undefined, [
    new x509.BasicConstraintsExtension(true, undefined, true),
    new x509.KeyUsagesExtension(keyCertSign | cRLSign, true),
  ]);
}

/** A new key with its certificate. A server's also works as a client's, since etcd's peers are both. */
export function issue(
  host: Host,
  authority: KeyPair,
  { commonName, sans }: Subject,
  isForServer: boolean,
): Promise<KeyPair> {
  const names = sans.map((value) => {
    const address = readAddress(value);
    return { type: address && isIp(address) ? "ip" : "dns", value } as const;
  });
  // A cluster that grew up on an RSA root may have been set to allow only RSA cipher suites.
  const isRsa = createPrivateKey(authority.key).asymmetricKeyType === "rsa";
  return sign(host, host.generateKey(isRsa ? "rsa-2048" : "ecdsa-p256"), commonName, authority, [
    new x509.BasicConstraintsExtension(false, undefined, true),
    new x509.KeyUsagesExtension(isRsa ? digitalSignature | keyEncipherment : digitalSignature, true),
    new x509.ExtendedKeyUsageExtension(isForServer ? [serverAuth, clientAuth] : [clientAuth]),
    ...(names.length > 0 ? [new x509.SubjectAlternativeNameExtension(names)] : []),
  ]);
}

async function sign(
  host: Host,
  key: string,
  commonName: string,
  authority: KeyPair | undefined,
  extensions: x509.Extension[],
) {
  const publicKey = new x509.PublicKey(createPublicKey(key).export({ type: "spki", format: "der" }));
  // As a typed value, so that no part of the name is taken for an escape or a second attribute.
  const subject = new x509.Name([{ CN: [{ utf8String: commonName }] }]);
  // Node finds the PEM among other text, such as the description that OpenSSL puts before it.
  const issuer = authority && new x509.X509Certificate(new X509Certificate(authority.cert).raw);
  // Verifiers look for the identifier that the CA gave itself, however it was derived.
  const issuerId = issuer?.getExtension(x509.SubjectKeyIdentifierExtension)?.keyId;
  const now = host.clock.now().getTime();

  const certificate = await x509.X509CertificateGenerator.create({
    serialNumber: `01${host.randomBytes(16).toString("hex")}`,
    subject,
    issuer: issuer?.subjectName ?? subject,
    // The requester's clock may be behind.
    notBefore: new Date(now - HOUR_MS),
    notAfter: new Date(Math.min(now + LIFETIME_MS, issuer?.notAfter.getTime() ?? Number.POSITIVE_INFINITY)),
    publicKey,
    signingKey: await importSigningKey(createPrivateKey(authority?.key ?? key)),
    extensions: [
      ...extensions,
      await x509.SubjectKeyIdentifierExtension.create(publicKey),
      issuerId
        ? new x509.AuthorityKeyIdentifierExtension(issuerId)
        : await x509.AuthorityKeyIdentifierExtension.create(issuer?.publicKey ?? publicKey),
    ],
  });
  return { cert: `${certificate.toString("pem")}\n`, key };
}

function importSigningKey(key: KeyObject) {
  const namedCurve = CURVES[key.asymmetricKeyDetails?.namedCurve ?? ""];
  const algorithm = namedCurve ? { name: "ECDSA", namedCurve } : { name: "RSASSA-PKCS1-v1_5", hash: "SHA-256" };
  return webcrypto.subtle.importKey("pkcs8", key.export({ type: "pkcs8", format: "der" }), algorithm, false, ["sign"]);
}
