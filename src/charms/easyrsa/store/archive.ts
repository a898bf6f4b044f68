/** A backup is EasyRSA's `pki` directory in a tar archive, so that either charm can restore the other's. */

import * as v from "valibot";
import { ActionFailure, matching, readUntrustedJson } from "../../../juju/index.ts";
import { type Destination, packTexts, withUnpacked } from "../../../machine/archive.ts";
import { ensureDirectory, PRIVATE_DIRECTORY } from "../../../machine/files.ts";
import type { Files, Host } from "../../../machine/host.ts";
import { UBUNTU_HOME } from "../../../machine/paths.ts";
import { expiryOfAuthority, identify, type KeyPair, splitBundle, verifyPair } from "../../../pki/certificate.ts";
import { pairList } from "./ledger.ts";
import { type Copy, faultOf, pkiTexts, readIssued, readPki, readText } from "./pki-directory.ts";

export const BACKUPS = `${UBUNTU_HOME}/easyrsa_backup`;

/** EasyRSA files one pair for each common name, but every unit has its own. The Python charm ignores this file. */
const LEDGER = "issued-by-unit.json";
const ledger = v.object({ version: v.literal(1), units: v.record(v.string(), pairList) });

/** PEM. Without it, clients that know only an earlier root would be cut off. The Python charm ignores this too. */
const CROSS_SIGNED = "cross-signed.crt";

const LIMITS = { mostBytes: 512 << 20, mostBytesEach: 128 << 20, mostMembers: 200_000 };

/** Pairs to try before a new one is issued. */
export type Spares = (unit: string, commonName: string) => readonly KeyPair[];

type PairsByUnit = Readonly<Record<string, readonly KeyPair[]>>;

type Saved = Omit<Copy, "place"> & { readonly crossSigned?: readonly string[] };

/** Resolves to its path. During a rotation, it holds the root that signs at the time. */
export async function writeBackup(host: Host, copy: Saved, units: PairsByUnit, suffix = ""): Promise<string> {
  const to = placeBackup(host, suffix);
  const pairs = Object.values(units).flat();
  const issued = new Map(pairs.map((pair) => [verifyPair(pair, copy.root.cert)?.commonName ?? "", pair]));
  const chain = copy.crossSigned?.join("");
  const texts = {
    ...pkiTexts(host, copy, issued),
    ...(chain && { [CROSS_SIGNED]: chain }),
    [LEDGER]: JSON.stringify({ version: 1, units }),
  };
  await packTexts(host, Object.fromEntries(Object.entries(texts).map(([name, text]) => [`pki/${name}`, text])), to);
  return to.path;
}

/** Fails the action unless the archive holds a CA that can be put to work. */
export function readBackup(host: Host, path: string): Promise<Copy & { crossSigned: string[]; spares: Spares }> {
  const refusal = (reason: string) => new ActionFailure(`Refusing ${path}: ${reason}`);
  return withUnpacked(host, path, LIMITS, async (top) => {
    const directory = `${top}/pki`;
    const copy = readPki(host.files, directory);
    if (!copy) throw refusal("it has no pki/ca.crt");
    const fault = faultOf(copy);
    if (fault) throw refusal(fault);
    if ((expiryOfAuthority(copy.root) ?? 0) <= host.clock.now()) throw refusal("its CA has expired");

    const text = readText(host.files, `${directory}/${LEDGER}`);
    const units = text === undefined ? {} : readUntrustedJson(ledger, text, LIMITS.mostBytesEach)?.units;
    if (!units) throw refusal(`its ${LEDGER} is damaged or from a newer charm`);
    // A pair that is known to be one unit's goes to no other.
    const owned = new Set(Object.values(units).flatMap((pairs) => pairs.map(({ cert }) => cert)));
    const byName = new Map([...readIssued(host.files, directory)].filter(([, { cert }]) => !owned.has(cert)));
    const crossSigned = splitBundle(readText(host.files, `${directory}/${CROSS_SIGNED}`) ?? "");
    if (!crossSigned.every(identify)) throw refusal(`its ${CROSS_SIGNED} is damaged`);
    return {
      ...copy,
      crossSigned,
      spares: (unit, commonName) => [units[unit] ?? [], byName.get(commonName) ?? []].flat(),
    };
  });
}

export const parseName = matching(
  /^(?!\.\.?$)[^/\0]{1,255}$/,
  `the name of a file in ${BACKUPS} (such as one that list-backups shows)`,
);

/** Leaves out the hidden draft that a killed backup may leave. */
export const listBackups = (files: Files): string[] => files.list(BACKUPS).filter((name) => !name.startsWith("."));

export function findBackup(files: Files, name: string): string {
  requirePlainDirectory(files);
  const path = `${BACKUPS}/${name}`;
  if (files.stat(path)?.kind !== "file") throw new ActionFailure(`There is no backup named ${name}: run list-backups`);
  return path;
}

function placeBackup(host: Host, suffix: string): Destination {
  requirePlainDirectory(host.files);
  const owner = host.files.stat(UBUNTU_HOME);
  ensureDirectory(host.files, { path: BACKUPS, mode: PRIVATE_DIRECTORY, owner });
  const time = host.clock.now().toISOString().slice(0, 19).replace("T", "_").replaceAll(":", "-");
  return { path: `${BACKUPS}/easyrsa-${time}${suffix}.tar.gz`, owner };
}

/** Its owner could use a link to aim root's work at any directory. */
export function requirePlainDirectory(files: Files): void {
  if (files.readLink(BACKUPS) !== undefined || files.stat(BACKUPS)?.kind === "file")
    throw new ActionFailure(`${BACKUPS} is a link or a file: make it a directory`);
}
