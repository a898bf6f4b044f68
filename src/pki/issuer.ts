// This module is heavy. Import it dynamically, on the path that signs.
import "reflect-metadata";
import { createPrivateKey, createPublicKey, type KeyObject, webcrypto, X509Certificate } from "node:crypto";
import * as x509 from "@peculiar/x509";
import type { Host, KeyType } from "../machine/host.ts";
import { isIp, readAddress } from "../net/address.ts";
import { CURVES, type KeyPair, keyTypeOf, type Profile } from "./certificate.ts";
import { BACKDATING_MS, LEAF_LIFETIME_MS, ROOT_LIFETIME_MS } from "./lifetime.ts";
import { readSan, sortedSans } from "./names.ts";

const { digitalSignature, keyEncipherment, keyCertSign, cRLSign } = x509.KeyUsageFlags;
const { serverAuth, clientAuth } = x509.ExtendedKeyUsage;

const authorityExtensions = () => [
  new x509.BasicConstraintsExtension(true, undefined, true),
  new x509.KeyUsagesExtension(keyCertSign | cRLSign, true),
];

/** A new self-signed root. */
export function createAuthority(
  host: Host,
  commonName: string,
  lifetimeMs = ROOT_LIFETIME_MS,
  keyType: KeyType = "ecdsa-p256",
): Promise<KeyPair> {
  return selfSign(host, commonName, host.generateKey(keyType), lifetimeMs);
}

/** A root for a key that exists. */
export async function selfSign(host: Host, commonName: string, key: string, lifetimeMs: number): Promise<KeyPair> {
  const content = { subject: nameOf(commonName), publicKey: publicKeyOf(key), extensions: authorityExtensions() };
  return { cert: await sign(host, { key }, content, lifetimeMs), key };
}

/** Another root as an intermediate of `authority`, for as long as both last. */
export function crossSign(host: Host, authority: KeyPair, root: string): Promise<string> {
  const original = parse(root);
  const { subjectName: subject, publicKey, notAfter } = original;
  const content = { subject, publicKey, keyId: keyIdOf(original), extensions: authorityExtensions() };
  return sign(host, authority, content, notAfter.getTime() - host.clock.now().getTime());
}

/** A new key with its certificate. */
export async function issue(
  host: Host,
  authority: KeyPair,
  profile: Profile,
  lifetimeMs = LEAF_LIFETIME_MS,
): Promise<KeyPair> {
  const key = host.generateKey(keyTypeOf(authority.cert));
  return { cert: await sign(host, authority, leafOf(profile, publicKeyOf(key)), lifetimeMs), key };
}

/** A new key, with a request to certify it. */
export async function createRequest(host: Host, profile: Profile, keyType: KeyType) {
  const key = host.generateKey(keyType);
  const privateKey = await importSigningKey(createPrivateKey(key));
  const publicKey = await webcrypto.subtle.importKey("spki", spkiOf(key), privateKey.algorithm, true, ["verify"]);
  const request = await x509.Pkcs10CertificateRequestGenerator.create({
    name: nameOf(profile.commonName),
    keys: { privateKey, publicKey },
    signingAlgorithm: { ...privateKey.algorithm, hash: "SHA-256" },
    extensions: extensionsOf(profile),
  });
  return { key, csr: request.toString("pem") };
}

export type ReadRequest = { subject: Pick<Profile, "commonName" | "sans">; flaw?: undefined } | { flaw: string };

/** The names that a request asks for, or why it cannot be signed. Undefined if the text is no request at all. */
export async function readRequest(csr: string): Promise<ReadRequest | undefined> {
  try {
    const request = new x509.Pkcs10CertificateRequest(csr);
    if (!isStrong(request.publicKey))
      return { flaw: "its key is neither RSA of 2048 bits or more, nor P-256 to P-521" };
    if (!(await request.verify())) return { flaw: "it is not signed by its own key" };
    const names = request.extensions
      .flatMap((extension) => (extension instanceof x509.SubjectAlternativeNameExtension ? extension.names.items : []))
      .flatMap(({ type, value }) => (type === "ip" || type === "dns" ? value : []));
    const bad = names.find((name) => !readSan(name));
    if (bad !== undefined) return { flaw: `${JSON.stringify(bad.slice(0, 80))} is not an IP address or a host name` };
    const sans = sortedSans(names.flatMap((name) => readSan(name) ?? []));
    return { subject: { commonName: request.subjectName.getField("CN")[0] ?? sans[0] ?? "", sans } };
  } catch {
    return undefined;
  }
}

/** A certificate for the key of a request that `readRequest` has passed. Nothing else is taken from the request. */
export function certify(host: Host, authority: KeyPair, csr: string, profile: Profile, lifetimeMs: number) {
  return sign(host, authority, leafOf(profile, new x509.Pkcs10CertificateRequest(csr).publicKey), lifetimeMs);
}

function isStrong({ rawData }: x509.PublicKey): boolean {
  const key = createPublicKey({ key: Buffer.from(rawData), type: "spki", format: "der" });
  const { modulusLength = 0, namedCurve = "" } = key.asymmetricKeyDetails ?? {};
  return key.asymmetricKeyType === "rsa" ? modulusLength >= 2048 : namedCurve in CURVES;
}

interface Content {
  readonly subject: x509.Name;
  readonly publicKey: x509.PublicKey;
  readonly keyId?: string | undefined;
  readonly extensions: readonly x509.Extension[];
}

function leafOf(profile: Profile, publicKey: x509.PublicKey): Content {
  const isRsa = publicKey.algorithm.name.startsWith("RSA");
  const extensions = [
    new x509.BasicConstraintsExtension(false, undefined, true),
    new x509.KeyUsagesExtension(isRsa ? digitalSignature | keyEncipherment : digitalSignature, true),
    ...extensionsOf(profile),
  ];
  return { subject: nameOf(profile.commonName), publicKey, extensions };
}

function extensionsOf({ sans, isForServer, isForClient }: Profile): x509.Extension[] {
  const names = sans.map((value) => {
    const address = readAddress(value);
    return { type: address && isIp(address) ? "ip" : "dns", value } as const;
  });
  return [
    new x509.ExtendedKeyUsageExtension([isForServer ? serverAuth : [], isForClient ? clientAuth : []].flat()),
    ...(names.length > 0 ? [new x509.SubjectAlternativeNameExtension(names)] : []),
  ];
}

/** As a typed value, so that no part of the name is taken for an escape or a second attribute. */
const nameOf = (commonName: string) => new x509.Name([{ CN: [{ utf8String: commonName }] }]);

/** Node finds the PEM among other text, such as the description that OpenSSL puts before it. */
const parse = (cert: string) => new x509.X509Certificate(new X509Certificate(cert).raw);

const spkiOf = (key: string) => createPublicKey(key).export({ type: "spki", format: "der" });
const publicKeyOf = (key: string) => new x509.PublicKey(spkiOf(key));

/** Verifiers look for the identifier that a CA gave itself, however it was derived. */
const keyIdOf = (root: x509.X509Certificate | undefined) =>
  root?.getExtension(x509.SubjectKeyIdentifierExtension)?.keyId;

/** A signer with no certificate signs its own. */
async function sign(
  host: Host,
  signer: { key: string; cert?: string },
  { subject, publicKey, keyId, extensions }: Content,
  lifetimeMs: number,
): Promise<string> {
  const issuer = signer.cert === undefined ? undefined : parse(signer.cert);
  const issuerId = keyIdOf(issuer);
  // Certificates hold whole seconds.
  const now = Math.floor(host.clock.now().getTime() / 1000) * 1000;

  const certificate = await x509.X509CertificateGenerator.create({
    serialNumber: `01${host.randomBytes(16).toString("hex")}`,
    subject,
    issuer: issuer?.subjectName ?? subject,
    notBefore: new Date(now - BACKDATING_MS),
    notAfter: new Date(Math.min(now + lifetimeMs, issuer?.notAfter.getTime() ?? Number.POSITIVE_INFINITY)),
    publicKey,
    signingKey: await importSigningKey(createPrivateKey(signer.key)),
    extensions: [
      ...extensions,
      keyId
        ? new x509.SubjectKeyIdentifierExtension(keyId)
        : await x509.SubjectKeyIdentifierExtension.create(publicKey),
      issuerId
        ? new x509.AuthorityKeyIdentifierExtension(issuerId)
        : await x509.AuthorityKeyIdentifierExtension.create(issuer?.publicKey ?? publicKey),
    ],
  });
  return `${certificate.toString("pem")}\n`;
}

function importSigningKey(key: KeyObject) {
  const namedCurve = CURVES[key.asymmetricKeyDetails?.namedCurve ?? ""];
  const algorithm = namedCurve ? { name: "ECDSA", namedCurve } : { name: "RSASSA-PKCS1-v1_5", hash: "SHA-256" };
  return webcrypto.subtle.importKey("pkcs8", key.export({ type: "pkcs8", format: "der" }), algorithm, false, ["sign"]);
}
