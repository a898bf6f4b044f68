import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { sha256 } from "./cache.ts";
import { architecture, runTool } from "./tools.ts";

export const SUITE = "bookworm";

const DEFAULT_MIRROR = "http://deb.debian.org/debian";
const KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg";

/** Fetches packages and all they depend on into the pool, and returns the names of the files that are new there. */
export type Download = (packages: readonly string[]) => Promise<string[]>;

/** Points the host's apt at Debian with a state of its own: the host's proxy applies, and its packages do not matter. */
export async function openArchive(scratch: string, pool: string): Promise<Download> {
  const state = join(scratch, "apt");
  const archives = join(state, "archives");
  for (const folder of ["lists/partial", "archives/partial", "empty"]) {
    await mkdir(join(state, folder), { recursive: true });
  }
  const config = join(state, "apt.conf");
  await writeFile(config, privateSettings(state));
  await writeFile(join(state, "status"), "");
  const mirror = process.env.LAB_DEBIAN_MIRROR || DEFAULT_MIRROR;
  await writeFile(join(state, "sources.list"), `deb [signed-by=${await keyring(scratch)}] ${mirror} ${SUITE} main\n`);

  const apt = ["apt-get", "--config-file", config];
  await runTool([...apt, "update", "--error-on=any"]);
  const seen = new Set<string>();
  return async (packages) => {
    await runTool([...apt, "install", "--download-only", "--yes", "--no-install-recommends", ...packages]);
    const fresh = (await readdir(archives)).filter((file) => file.endsWith(".deb") && !seen.has(file));
    for (const file of fresh) {
      seen.add(file);
      await runTool(["ln", join(archives, file), join(pool, withoutEpoch(file))]);
    }
    return fresh.map(withoutEpoch);
  };
}

/** apt saves a version's epoch URL-encoded, and then cannot fetch that name from a repository. */
function withoutEpoch(file: string): string {
  return file.replace(/_\d+%3a/, "_");
}

function privateSettings(state: string): string {
  const hostHooks = ["Pre-Invoke", "Post-Invoke", "Post-Invoke-Success"].map((hook) => `APT::Update::${hook}`);
  const cleared = [...hostHooks, "APT::Architectures", "APT::Default-Release", "AptCli::Hooks", "Binary::apt-get"];
  const settings = {
    "Dir::State": state,
    "Dir::State::status": join(state, "status"),
    "Dir::Cache": state,
    "Dir::Cache::pkgcache": "pkgcache.bin",
    "Dir::Etc::sourcelist": join(state, "sources.list"),
    "Dir::Etc::sourceparts": join(state, "empty"),
    "Dir::Etc::preferences": join(state, "empty/none"),
    "Dir::Etc::preferencesparts": join(state, "empty"),
    "APT::Architecture": architecture(),
    "APT::Architectures": architecture(),
    "APT::Sandbox::User": "root",
    "Acquire::Languages": "none",
    "Acquire::Retries": "3",
  };
  return [
    ...cleared.map((key) => `#clear ${key};\n`),
    ...Object.entries(settings).map(([key, value]) => `${key} "${value}";\n`),
  ].join("");
}

/** Ubuntu does not install Debian's keys, but its own signed archive has them. */
async function keyring(scratch: string): Promise<string> {
  if (existsSync(KEYRING)) return KEYRING;
  const folder = join(scratch, "keyring");
  await mkdir(join(folder, "lists/partial"), { recursive: true });
  const apt = ["apt-get", "-o", `Dir::State::lists=${folder}/lists`, "-o", `Dir::Cache=${folder}`];
  await runTool([...apt, "update"]);
  await runTool([...apt, "download", "debian-archive-keyring"], folder);
  await runTool(["sh", "-c", "dpkg-deb --extract debian-archive-keyring_*.deb ."], folder);
  return join(folder, KEYRING);
}

/** Stores a package uncompressed, since xz would be most of what each machine spends installing it. */
export async function decompress(deb: string, scratch: string): Promise<void> {
  const tree = join(scratch, "package");
  await runTool(["dpkg-deb", "--raw-extract", deb, tree]);
  await runTool(["dpkg-deb", "--build", "--nocheck", "-Znone", tree, `${tree}.deb`]);
  await rename(`${tree}.deb`, deb);
  await rm(tree, { recursive: true });
}

/** Makes a folder of packages into a flat apt repository. */
export async function writeIndex(pool: string): Promise<void> {
  let index = "";
  for (const file of await readdir(pool)) {
    const control = await runTool(["dpkg-deb", "--field", join(pool, file)]);
    const content = await readFile(join(pool, file));
    index += `${control}\nFilename: ./${file}\nSize: ${content.length}\nSHA256: ${sha256(content)}\n\n`;
  }
  await writeFile(join(pool, "Packages"), index);
  const sums = `SHA256:\n ${sha256(index)} ${Buffer.byteLength(index)} Packages\n`;
  await writeFile(join(pool, "Release"), `Origin: lab\nDate: ${new Date(0).toUTCString()}\n${sums}`);
  await runTool(["chmod", "-R", "a+rX", pool]);
}
