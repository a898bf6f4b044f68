import { parseSize, type StorageDirective } from "../../../src/testing/juju/index.ts";

/** Like a cloud's default pool, its volumes outlive their machines. */
export const POOL = "lab";

/** Reads a pool, a count and a size, each optional and in any order, as in `lab,2,10G`. */
export function storageDirective(text: string): StorageDirective {
  let directive: StorageDirective = { count: 1 };
  for (const field of text.split(",").filter(Boolean)) {
    const sizeMiB = parseSize(field);
    if (/^[1-9]\d*$/.test(field)) directive = { ...directive, count: Number(field) };
    else if (sizeMiB !== undefined) directive = { ...directive, sizeMiB };
    else if (!/^[a-zA-Z]/.test(field)) throw new Error(`unrecognized storage constraint "${field}"`);
    else if (field !== POOL) throw new Error(`pool "${field}" not found: the lab has one, "${POOL}"`);
  }
  return directive;
}
