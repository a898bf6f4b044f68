import * as real from "node:crypto";
import { cached } from "./cached.ts";

export * from "node:crypto";

// OpenSSL takes up to a millisecond to read a key or a certificate, and what it returns never changes.
const forText = (parse) => {
  const parseOnce = cached(parse);
  return (source) => (typeof source === "string" ? parseOnce(source) : parse(source));
};

export const createPrivateKey = forText(real.createPrivateKey);

const parseCertificate = forText((source) => new real.X509Certificate(source));

export function X509Certificate(source) {
  return parseCertificate(source);
}
