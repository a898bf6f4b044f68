/**
 * A rotation has two stages. In `trust` both roots are published and the old one signs. In `reissue` the new one signs.
 * Then the old one is dropped.
 */
import type { Proclamation, Stage } from "../../../interfaces/tls-certificates/index.ts";
import { challengeFor } from "../../../interfaces/tls-certificates/index.ts";
import { type KeyPair, splitBundle } from "../../../pki/certificate.ts";
import type { EasyRsa } from "../declarations.ts";
import type { Authority, Roots } from "../secret.ts";

/** Each one lengthens every handshake. */
const MOST_CROSS_SIGNED = 3;

export const soleRoot = (root: KeyPair): Roots => ({ root, crossSigned: [], rotation: undefined });

export async function createRoot({ host, model, options }: EasyRsa, predecessor?: KeyPair): Promise<KeyPair> {
  const { createAuthority, keyTypeOf } = await import("../../../pki/issuer.ts");
  // Verifiers find an issuer by its name, so no two roots share one.
  const suffix = predecessor ? ` ${host.randomBytes(4).toString("hex")}` : "";
  const name = `${model.app.name} CA of ${model.uuid.slice(0, 8)}${suffix}`;
  return createAuthority(host, name, options["ca-lifetime"], predecessor && keyTypeOf(predecessor));
}

export async function beginRotation(context: EasyRsa, roots: Roots, stopAfter?: Stage): Promise<Roots> {
  context.log.info("Rotating the CA: publishing a new root beside the old one");
  return { ...roots, rotation: { stage: "trust", next: await createRoot(context, roots.root), stopAfter } };
}

export async function endStage({ host, log }: EasyRsa, { root, crossSigned, rotation }: Roots): Promise<Roots> {
  if (rotation?.stage !== "trust") {
    log.info("Rotating the CA: dropping the old root");
    return { root, crossSigned, rotation: undefined };
  }
  log.info("Rotating the CA: reissuing every certificate under the new root");
  const { crossSign } = await import("../../../pki/issuer.ts");
  return {
    root: rotation.next,
    crossSigned: [await crossSign(host, root, rotation.next), ...crossSigned].slice(0, MOST_CROSS_SIGNED),
    rotation: {
      stage: "reissue",
      previous: root.cert,
      stopAfter: rotation.stopAfter === "reissue" ? "reissue" : undefined,
    },
  };
}

/** The old root, then the new. It reads the same in both stages, so that only the first restarts anything for it. */
export function bundleOf({ root, rotation }: Roots): string {
  if (!rotation) return root.cert;
  const certs = rotation.stage === "trust" ? [root.cert, rotation.next.cert] : [rotation.previous, root.cert];
  return certs.flatMap(splitBundle).join("");
}

export const challengeOf = (roots: Roots): string | undefined =>
  roots.rotation && challengeFor(roots.rotation.stage, bundleOf(roots));

export const proclamationOf = (authority: Authority): Proclamation => ({
  ca: bundleOf(authority),
  sharedClient: authority.sharedClient,
  chain: authority.crossSigned.join(""),
  edition: authority.edition,
  challenge: challengeOf(authority),
});
