import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { sha256 } from "./cache.ts";
import { architecture, runTool } from "./tools.ts";

export const SUITE = "bookworm";

const KEYRING = `/usr/share/keyrings/debian-archive-${SUITE}-automatic.gpg`;
/** Debian 12's archive signing key. Only its signature counts, whatever else a keyring holds. */
const FINGERPRINT = "B8B80B5B623EAB6AD8775C45B7C5D7D6350947F8";

/** Fetches packages and all they depend on into the pool, and returns the names of the files that are new there. */
export type Download = (packages: readonly string[]) => Promise<string[]>;

export async function openArchive(scratch: string, pool: string): Promise<Download> {
  const keyring = existsSync(KEYRING) ? KEYRING : await fetchKeyring(join(scratch, "keyring"));
  const apt = await privateApt(join(scratch, "apt"), `signed-by=${keyring},${FINGERPRINT}`);
  const archives = join(scratch, "apt/archives");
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

/** Unpacks the files of one package, without those that it depends on. */
export async function extractPackage(name: string, into: string, scratch: string): Promise<void> {
  const download = await openArchive(scratch, scratch);
  const deb = (await download([name])).find((file) => file.startsWith(`${name}_`));
  if (!deb) throw new Error(`Debian has no package ${name}.`);
  await runTool(["dpkg-deb", "--extract", join(scratch, deb), into]);
}

/** apt saves a version's epoch URL-encoded, and then cannot fetch that name from a repository. */
function withoutEpoch(file: string): string {
  return file.replace(/_\d+%3a/, "_");
}

/** Ubuntu lacks Debian's key. The fingerprint vouches for it, so it can come unverified from the archive itself. */
async function fetchKeyring(state: string): Promise<string> {
  const apt = await privateApt(state, "trusted=yes");
  await runTool([...apt, "download", "debian-archive-keyring"], state);
  const read = `dpkg-deb --fsys-tarfile debian-archive-keyring_*.deb | tar -xO .${KEYRING} >key.gpg`;
  await runTool(["sh", "-c", `${read} && chmod a+r key.gpg`], state);
  return join(state, "key.gpg");
}

/** The mirror that the host's own apt uses. Other vendors name their suites after Debian's, but have none for updates. */
async function hostMirror(): Promise<string> {
  const sources = await runTool(["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI) $(RELEASE)"]);
  const [, mirror] = /^(\S+) (bullseye|bookworm|trixie|forky|stable|testing)-updates$/m.exec(sources) ?? [];
  if (!mirror)
    throw new Error(
      "The lab's machines run Debian, and this host has no Debian mirror: set LAB_DEBIAN_MIRROR to one's URL.",
    );
  return mirror;
}

/** The host's apt, pointed at Debian with a state of its own: the host's proxy applies, and its packages do not. */
async function privateApt(state: string, trust: string): Promise<string[]> {
  for (const folder of ["lists/partial", "archives/partial", "empty"]) {
    await mkdir(join(state, folder), { recursive: true });
  }
  const mirror = process.env.LAB_DEBIAN_MIRROR || (await hostMirror());
  await writeFile(join(state, "sources.list"), `deb [${trust}] ${mirror} ${SUITE} main\n`);
  await writeFile(join(state, "status"), "");
  await writeFile(join(state, "apt.conf"), privateSettings(state));
  const apt = ["apt-get", "--config-file", join(state, "apt.conf")];
  await runTool([...apt, "update", "--error-on=any"]);
  return apt;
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
    "Dir::Etc::trustedparts": join(state, "empty"),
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
