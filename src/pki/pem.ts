import { createPrivateKey, X509Certificate } from "node:crypto";
import { plainText } from "../machine/text.ts";
import { splitBundle } from "./certificate.ts";

/**
 * PEM as an operator gives it: as text or base64, and perhaps indented. Go finds no block behind a byte-order mark, a
 * space or a bare CR, so text with those is mended. Any other stays byte for byte, so that what is in service does not change.
 */
export function unwrapPem(text: string): string {
  const decoded = text.includes("-----") ? text : Buffer.from(text.trim(), "base64").toString();
  const isReadable = !/\r[^\r\n]|^[^\S\r\n]+-----BEGIN/m.test(decoded);
  return isReadable ? decoded : plainText(decoded, { keepsCrlf: true }).replace(/^[^\S\r\n]+/gm, "");
}

/** Each certificate in the text. No error here quotes it, since it may hold a key. */
export function parseCertificates(pem: string): X509Certificate[] {
  const blocks = splitBundle(pem);
  if (blocks.length === 0)
    throw new Error("it is not a certificate in PEM, nor the base64 of one (such as -----BEGIN CERTIFICATE-----…)");
  const damaged = (which: string) =>
    new Error(`${which} is damaged: give the whole file (such as "$(cat server.crt)")`);
  if (pem.split("-----BEGIN CERTIFICATE-----").length - 1 > blocks.length) throw damaged("one certificate");
  return blocks.map((block, index) => {
    try {
      return new X509Certificate(block);
    } catch {
      throw damaged(`certificate ${index + 1}`);
    }
  });
}

export function checkPrivateKey(pem: string): void {
  if (/^(-----BEGIN |Proc-Type: 4,)ENCRYPTED/m.test(pem))
    throw new Error("it has a passphrase: take that off (such as with openssl pkey -in server.key)");
  try {
    createPrivateKey(pem);
  } catch {
    throw new Error("it is not a private key in PEM, nor the base64 of one (such as -----BEGIN PRIVATE KEY-----…)");
  }
}
