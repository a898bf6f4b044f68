/** Juju's rules for the resources given on its command line. */
import { basename, extname } from "node:path";
import type { CharmDescription } from "../../../src/juju/description.ts";

const declaredBy = ({ metadata }: CharmDescription) => new Map(Object.entries(metadata.resources ?? {}));

export function checkUpload(charm: CharmDescription, name: string, file: string): void {
  const declared = declaredBy(charm).get(name);
  if (!declared) throw new Error(`unrecognized resource "${name}"`);
  const expected = extname(declared.filename);
  if (extname(file) !== expected) {
    throw new Error(`incorrect extension on resource upload "${basename(file)}", expected "${expected}"`);
  }
}

/** A local charm can be deployed without its resources, but a refresh must supply each one that it adds. */
export function requireNewResources(deployed: CharmDescription, next: CharmDescription, given: string[]): void {
  const known = new Set([...declaredBy(deployed).keys(), ...given]);
  const missing = [...declaredBy(next).keys()].find((name) => !known.has(name));
  if (missing) throw new Error(`new resource "${missing}" was missing, please provide it via --resource`);
}
