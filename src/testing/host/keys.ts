import { generateKeyPairSync, type KeyObject } from "node:crypto";
import type { KeyType } from "../../machine/host.ts";

/** RSA keys are slow to make, so the whole process shares them. The least recently used comes first. */
const pool: string[] = [];
/** Enough that two unrelated hosts in one test do not get the same key. */
const SMALLEST_POOL = 4;

const pem = ({ privateKey }: { privateKey: KeyObject }) =>
  privateKey.export({ type: "pkcs8", format: "pem" }).toString();

/** Real private keys, none of which this source gives twice. */
export class KeySource {
  readonly #given = new Set<string>();

  next(type: KeyType): string {
    if (type === "ecdsa-p256") return pem(generateKeyPairSync("ec", { namedCurve: "P-256" }));
    const index = pool.length < SMALLEST_POOL ? -1 : pool.findIndex((key) => !this.#given.has(key));
    const [key = pem(generateKeyPairSync("rsa", { modulusLength: 2048 }))] = index < 0 ? [] : pool.splice(index, 1);
    pool.push(key);
    this.#given.add(key);
    return key;
  }
}
