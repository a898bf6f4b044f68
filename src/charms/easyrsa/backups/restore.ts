import { Unmet } from "../../../juju/index.ts";
import { serveAll } from "../answers.ts";
import { chooseSharedClient } from "../authority.ts";
import { isSameCertificate } from "../copy.ts";
import type { EasyRsa } from "../declarations.ts";
import { readLedger } from "../ledger.ts";
import { readDirectories } from "../python/directories.ts";
import { readSettings, writeSettings } from "../python/settings.ts";
import { readAuthority, storeAuthority } from "../secret.ts";
import { readBackup, writeBackup } from "./archive.ts";
import { placeBackup } from "./shelf.ts";

/** It needs no working CA, since it is also the cure for one that is damaged or in doubt. */
export async function restoreBackup(context: EasyRsa, path: string, progress: (line: string) => Promise<void>) {
  const { host, model } = context;
  const { root, crossSigned, sharedClient, spares } = await readBackup(host, path);

  const stored = await readAuthority(model).catch((error) => {
    if (error instanceof Unmet) return undefined;
    throw error;
  });
  const settings = await readSettings(context);
  const kept = [root.cert];
  for (const [suffix, replaced] of Object.entries({ "-replaced": stored, "-replaced-settings": settings })) {
    if (!replaced || kept.some((cert) => isSameCertificate(cert, replaced.root.cert))) continue;
    const to = await placeBackup(host, suffix);
    await writeBackup(host, replaced, replaced === stored ? await readLedger(model) : {}, to);
    await progress(`The CA that is being replaced is in ${to.path}`);
    kept.push(replaced.root.cert);
  }

  // The CA in service keeps its rotation and its renewals. Any other ends them.
  const isInService = stored && isSameCertificate(stored.root.cert, root.cert);
  const clients = [sharedClient ?? [], stored?.sharedClient ?? []].flat();
  const authority = await storeAuthority(model, stored, {
    root,
    crossSigned: isInService ? stored.crossSigned : crossSigned,
    rotation: isInService ? stored.rotation : undefined,
    sharedClient: await chooseSharedClient(context, root, isInService ? clients.toReversed() : clients),
    keepsWayBack: settings !== undefined || (stored?.keepsWayBack ?? readDirectories(context).length > 0),
  });
  if (authority.keepsWayBack) await writeSettings(context, authority);
  await serveAll(context, (await model.agenda(["client"])).widen(), { spares });
}
