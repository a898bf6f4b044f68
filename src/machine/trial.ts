import * as v from "valibot";
import { SetupError } from "./command.ts";
import { ensureAbsent, ensureFile, type FileSpec } from "./files.ts";
import type { Host } from "./host.ts";
import { RECORDS, StoredRecord } from "./record.ts";

/** A daemon did not come up on new settings, and runs on its last good ones. */
export class RolledBack extends SetupError {
  constructor(
    readonly unit: string,
    readonly reason: string,
    /** Whether it was only slow to get ready, so that the settings get a second try. */
    readonly wasSlow = false,
  ) {
    super(`${unit} failed on the new settings, and is back on the old: ${reason}`);
  }
}

/** A daemon's own check has refused new settings, so it never left the old. */
export class Invalid extends RolledBack {
  constructor(unit: string, reason: string) {
    super(unit, reason);
    this.message = reason;
  }
}

/** A daemon that was only slow may have met a busy machine. */
export const SECOND_TRY_MS = 10 * 60_000;

const ownerSchema = v.object({ uid: v.number(), gid: v.number() });
const fileSchema = v.object({ content: v.string(), mode: v.number(), owner: v.optional(ownerSchema) });
const schema = v.object({
  /** By path. Null for one that was not there. */
  files: v.record(v.string(), v.nullable(fileSchema)),
  noted: v.optional(v.string()),
  inputs: v.optional(v.string()),
  wasServing: v.boolean(),
  isSecondTry: v.optional(v.boolean()),
  refusal: v.optional(v.object({ of: v.string(), reason: v.string(), until: v.optional(v.number()) })),
});

/** What a daemon ran on before a change, kept only until it has come up on the new settings. */
export type Trial = v.InferOutput<typeof schema>;

export const trialOf = (host: Host, unit: string) =>
  new StoredRecord(host.files, `${RECORDS}/daemons/${unit}.trial.json`, 1, schema);

/** Each as it is on the disk, which may be more private than what replaces it. */
export function noteFiles({ files }: Host, about: readonly FileSpec[]): Trial["files"] {
  const note = ({ path }: FileSpec) => {
    const info = files.stat(path);
    return [
      path,
      info ? { content: files.read(path), mode: info.mode, owner: { uid: info.uid, gid: info.gid } } : null,
    ];
  };
  return Object.fromEntries(about.map(note));
}

export function restoreFiles({ files }: Host, noted: Trial["files"]): void {
  for (const [path, file] of Object.entries(noted)) {
    if (file) ensureFile(files, { path, ...file });
    else ensureAbsent(files, path);
  }
}
