/** The `pki` directories in the charm's own, where a Python unit that has ever led signs from. */
import { dirname } from "node:path";
import type { Context } from "../../../juju/index.ts";
import { writeTexts } from "../../../machine/archive.ts";
import type { KeyPair } from "../../../pki/certificate.ts";
import { type Copy, isCopyOf } from "../copy.ts";
import { pkiTexts, readPki } from "../layout.ts";
import type { Authority } from "../secret.ts";

/** The second exists only in the middle of an upgrade. It costs no process. */
export const readDirectories = ({ host, model }: Context): Copy[] =>
  ["EasyRSA/pki", "pki"].flatMap((name) => readPki(host.files, `${model.charmDir}/${name}`) ?? []);

/** After a restore, Python would go on signing with the old CA. So that one is set aside, and the new put in its place. */
export function alignDirectories(context: Context, authority: Authority): void {
  const { host, log } = context;
  for (const { place } of readDirectories(context).filter((copy) => !isCopyOf(authority.root, copy))) {
    const [draft, aside] = [`${place}.new`, `${dirname(place)}/pki.replaced-${host.randomBytes(4).toString("hex")}`];
    host.files.remove(draft);
    writeTexts(host.files, draft, pkiTexts(host, authority));
    host.files.rename(place, aside);
    host.files.rename(draft, place);
    log.info(`${place} held another CA, which is now in ${aside}`);
  }
}

/** Deletes those that hold `root`, and returns their paths. Any other may be the last copy of its CA. */
export function deleteDirectories(context: Context, root: KeyPair): string[] {
  const places = readDirectories(context).flatMap((copy) => (isCopyOf(root, copy) ? copy.place : []));
  for (const place of places) context.host.files.remove(place);
  return places;
}
