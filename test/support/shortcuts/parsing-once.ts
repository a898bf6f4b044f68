import { cached } from "../../../src/partners/cached.ts";

function forText(parse) {
  const parseOnce = cached(parse);
  return (source) => (typeof source === "string" ? parseOnce(source) : parse(source));
}

/** OpenSSL takes up to a millisecond to read a key or a certificate, and what it returns never changes. */
export function parsingOnce(crypto) {
  const parseCertificate = forText((source) => new crypto.X509Certificate(source));
  function X509Certificate(source) {
    return parseCertificate(source);
  }
  return { createPrivateKey: forText(crypto.createPrivateKey), X509Certificate };
}
