/**
 * Starts `charm.cjs` from V8's compiled code, which saves about as long as Node takes to start. Node's own compile cache
 * needs version 22, and is made in the first hook, before most of the charm has run.
 */
import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Script } from "node:vm";
import type { Charm } from "./charm.ts";
import type { main } from "./main.ts";

/** Code from a hook that left the unit active has all that later hooks need, and is never replaced. */
const STAGES = { early: 1, settled: 2 };
const DIGEST_BYTES = 32;

const bundle = join(__dirname, "charm.cjs");
const compiled = join(__dirname, "../.memory/code");
const source = readFileSync(bundle);

/** V8 checks only its own version and the source's length, and crashes on damaged code. */
const seal = (code: Buffer) => createHash("sha256").update(source).update(code).digest();

function load(): { stage: number; code: Buffer } | undefined {
  try {
    const file = readFileSync(compiled);
    const code = file.subarray(1 + DIGEST_BYTES);
    return seal(code).equals(file.subarray(1, 1 + DIGEST_BYTES)) ? { stage: file.readUint8(), code } : undefined;
  } catch {
    return undefined;
  }
}

function save(stage: number, code: Buffer): void {
  try {
    mkdirSync(dirname(compiled), { recursive: true });
    writeFileSync(`${compiled}.new`, Buffer.concat([Buffer.of(stage), seal(code), code]), { mode: 0o600 });
    renameSync(`${compiled}.new`, compiled);
  } catch {
    // The next hook is slower, and no more.
  }
}

const stored = load();
const wrapped = `(function (module, exports, require, __filename, __dirname) {${source}\n})`;
const script = new Script(wrapped, { filename: bundle, cachedData: stored?.code });
const loaded = { exports: {} as { charms: [Charm]; main: typeof main } };
script.runInThisContext()(loaded, loaded.exports, require, bundle, __dirname);

void loaded.exports.main(loaded.exports.charms[0], (status) => {
  const stage = status?.name === "active" ? STAGES.settled : STAGES.early;
  if (!stored || script.cachedDataRejected || stage > stored.stage) save(stage, script.createCachedData());
});
