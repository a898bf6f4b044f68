/**
 * The CA behind approved CertificateSigningRequests, which only the API servers trust. Its key follows from the signing key,
 * so every unit and every recovery has it with nothing more to keep, and rotating that key revokes all that it has signed.
 */
import { createECDH, createPrivateKey, hkdfSync } from "node:crypto";
import * as v from "valibot";
import { unitRecord } from "../../../juju/index.ts";
import { fingerprint } from "../../../machine/fingerprint.ts";
import { DAY_MS } from "../../../machine/time.ts";
import type { KeyPair } from "../../../pki/certificate.ts";
import type { ControlPlane } from "../declarations.ts";
import { keepClusterSecret } from "./secret.ts";

const NAME = "kubernetes-clients";
const LIFETIME_MS = 100 * 365 * DAY_MS;

/** Each unit has a root of its own. They share their name and key, which is all that a verifier goes by. */
export async function clientAuthority(context: ControlPlane): Promise<KeyPair> {
  const { signingKey } = await context.need(keepClusterSecret);
  const record = unitRecord(
    context,
    "client-authority",
    v.object({ of: v.string(), cert: v.string(), key: v.string() }),
  );
  const [kept, of] = [record.read(), fingerprint(signingKey)];
  if (kept?.of === of) return kept;
  const { selfSign } = await import("../../../pki/issuer.ts");
  const pair = await selfSign(context.host, NAME, deriveKey(signingKey), LIFETIME_MS);
  record.write({ of, ...pair });
  return pair;
}

function deriveKey(secret: string): string {
  const scalar = Buffer.from(hkdfSync("sha256", secret, "", `${NAME} v1`, 32));
  const curve = createECDH("prime256v1");
  curve.setPrivateKey(scalar);
  const point = curve.getPublicKey();
  const [d, x, y] = [scalar, point.subarray(1, 33), point.subarray(33)].map((part) => part.toString("base64url"));
  const key = createPrivateKey({ format: "jwk", key: { kty: "EC", crv: "P-256", d, x, y } });
  return key.export({ type: "pkcs8", format: "pem" }).toString();
}
