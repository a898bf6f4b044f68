import { blocked, ranPython, readPythonState } from "../../../juju/index.ts";
import { hasExpired, type KeyPair } from "../../../pki/certificate.ts";
import { faultOf, isSameCertificate } from "../copy.ts";
import type { EasyRsa } from "../declarations.ts";
import { type Authority, SECRET } from "../secret.ts";
import { readDirectories } from "./directories.ts";
import { readSettings } from "./settings.ts";

export interface Inheritance {
  readonly root: KeyPair;
  /** Best first. */
  readonly sharedClients: readonly KeyPair[];
}

const CURE = "run restore with a backup of the right CA";
const HAD_AUTHORITY = "reactive.states.easyrsa.certificate.authority.available";

/** The CA that a Python charm holds, if any does. It stops the step unless every copy is whole and all are the same. */
export async function inherit(context: EasyRsa, stored: Authority | undefined): Promise<Inheritance | undefined> {
  const directories = readDirectories(context);
  if (stored && !stored.keepsWayBack && directories.length === 0) return undefined;

  // Once there is a secret, only the settings can bring news: a Python leader writes them whenever it changes the CA.
  const copies = [(await readSettings(context)) ?? [], stored ? [] : directories].flat();
  const [first] = copies;
  if (!first) return stored ? undefined : refuseToStartOver(context);
  for (const copy of copies) {
    const fault = faultOf(copy);
    if (fault) throw blocked(`The CA in ${copy.place} is damaged, since ${fault}: mend it, or ${CURE}`);
  }

  const published = stored ? [] : await context.relations.client.publishedRoots();
  const other = [
    ...copies.map(({ place, root }) => ({ place, cert: root.cert })),
    ...published.map((cert) => ({ place: "the client relation", cert })),
    ...(stored && !hasExpired(stored.root.cert, context.host.clock.now())
      ? [{ place: SECRET, cert: stored.root.cert }]
      : []),
  ].find(({ cert }) => !isSameCertificate(cert, first.root.cert));
  if (other) throw blocked(`The CA in ${first.place} differs from that in ${other.place}: ${CURE}`);
  return { root: first.root, sharedClients: copies.flatMap(({ sharedClient }) => sharedClient ?? []) };
}

/** A new CA would cut every part of the cluster off from the rest, so any trace of an earlier one rules it out. */
async function refuseToStartOver(context: EasyRsa): Promise<undefined> {
  if (!ranPython(context)) return undefined;
  const { model, relations } = context;
  // Juju 4 has no leader settings to tell of a sibling's CA.
  const mayBeElsewhere =
    Number.parseInt(model.jujuVersion, 10) >= 4 && (await model.goalState()).plannedUnits.length > 1;
  const hadAuthority =
    mayBeElsewhere ||
    (await relations.client.publishedRoots()).length > 0 ||
    HAD_AUTHORITY in (await readPythonState(context, [HAD_AUTHORITY]));
  if (hadAuthority) throw blocked(`The Python charm's CA is neither in the leader settings nor on this unit: ${CURE}`);
  return undefined;
}
