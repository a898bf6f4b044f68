import * as v from "valibot";
import { installPackages } from "../../machine/apt.ts";
import { runTo } from "../../machine/command.ts";
import { EXECUTABLE, ensureAbsent } from "../../machine/files.ts";
import { fingerprint } from "../../machine/fingerprint.ts";
import type { Host } from "../../machine/host.ts";
import { RECORDS, StoredRecord } from "../../machine/record.ts";
import type { NodeContext } from "./options.ts";

const PLUGINS = "/opt/cni/bin";
const PACKAGED = "/usr/lib/cni";
const STAGING = "/opt/cni/unpacking";

/** Every pod needs this one. */
const LOOPBACK_PLUGIN = `${PLUGINS}/loopback`;

export async function installCniPlugins({ host, model }: NodeContext): Promise<void> {
  const archive = await model.resource("cni-plugins");
  if (archive) await unpack(host, archive);
  else if (!host.files.stat(LOOPBACK_PLUGIN)) await linkPackaged(host);
}

/** Pods start while this runs, so each plugin is replaced atomically, and only when the resource is new. */
async function unpack(host: Host, archive: string): Promise<void> {
  const { files } = host;
  const unpacked = new StoredRecord(files, `${RECORDS}/cni-plugins.json`, 1, v.string());
  const edition = fingerprint(files.stat(archive));
  if (unpacked.read() === edition && files.stat(LOOPBACK_PLUGIN)) return;

  ensureAbsent(files, STAGING);
  await runTo("unpack the cni-plugins resource", host, [
    "tar",
    "--extract",
    `--file=${archive}`,
    `--one-top-level=${STAGING}`,
  ]);
  for (const name of files.list(STAGING)) {
    if (files.stat(`${STAGING}/${name}`)?.kind === "file")
      files.copy(`${STAGING}/${name}`, `${PLUGINS}/${name}`, EXECUTABLE);
  }
  files.remove(STAGING);
  unpacked.write(edition);
}

async function linkPackaged(host: Host): Promise<void> {
  const { files } = host;
  if (!files.stat(`${PACKAGED}/loopback`)) await installPackages(host, ["containernetworking-plugins"]);
  // The plugin that stands for all of them goes last, so that a killed hook is finished by the next.
  for (const name of [...files.list(PACKAGED).filter((name) => name !== "loopback"), "loopback"]) {
    if (!files.stat(`${PLUGINS}/${name}`)) files.link(`${PACKAGED}/${name}`, `${PLUGINS}/${name}`);
  }
}
