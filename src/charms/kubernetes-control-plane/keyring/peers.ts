/** What the units tell each other about the keyring. None of it is the truth: that is in the secret. */
import { fingerprint } from "../../../machine/fingerprint.ts";
import type { ControlPlane } from "../declarations.ts";
import { idOf, type Keyring } from "./keyring.ts";

/** In application data. It changes with the secret, and so wakes every unit, the leader too. */
const MARKER = "keyring.v1";
/** In application data: a keyring's id and the last Secret that was rewritten for it. */
const CURSOR = "keyring-cursor.v1";
/** In unit data: the id of the keyring that the unit's API server runs on. */
const LOADED = "keyring-loaded.v1";

const peersOf = async ({ model }: ControlPlane) => (await model.relations("peer"))[0];

export const markerOf = (keyring: Keyring): string => fingerprint(idOf(keyring), keyring.isRewritten).slice(0, 32);

export async function readMarker(context: ControlPlane): Promise<string | undefined> {
  return (await (await peersOf(context))?.appData())?.[MARKER];
}

/** Leader only. */
export async function publishMarker(context: ControlPlane, keyring: Keyring): Promise<void> {
  (await peersOf(context))?.ownApp.update({ [MARKER]: markerOf(keyring) });
}

export async function readCursor(context: ControlPlane, keyring: Keyring): Promise<string> {
  const [id, last = ""] = (await (await peersOf(context))?.appData())?.[CURSOR]?.split(" ") ?? [];
  return id === idOf(keyring) ? last : "";
}

/** Leader only. */
export async function saveCursor(context: ControlPlane, keyring: Keyring, last: string): Promise<void> {
  (await peersOf(context))?.ownApp.update({ [CURSOR]: last && `${idOf(keyring)} ${last}` });
}

export async function announceLoaded(context: ControlPlane, keyring: Keyring | undefined): Promise<void> {
  (await peersOf(context))?.ownUnit.update({ [LOADED]: keyring && idOf(keyring) });
}

/** The units, this one included, that are planned or still here and have not said that they run on this keyring. */
export async function findUnconfirmed(context: ControlPlane, keyring: Keyring): Promise<string[]> {
  const { model } = context;
  const peers = await peersOf(context);
  const units = [
    { name: model.unit.name, data: (await peers?.ownUnit.read()) ?? {} },
    ...((await peers?.units()) ?? []),
  ];
  const confirmed = units.filter(({ data }) => data[LOADED] === idOf(keyring)).map(({ name }) => name);
  const everyone = new Set([...(await model.goalState()).plannedUnits, ...units.map(({ name }) => name)]);
  return [...everyone].filter((unit) => !confirmed.includes(unit));
}
