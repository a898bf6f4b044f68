import * as v from "valibot";
import type { Context } from "../../juju/index.ts";
import { withUnpacked, withUnzipped } from "../../machine/archive.ts";
import { runTo, SetupError } from "../../machine/command.ts";
import { type Download, download, proxyVariables } from "../../machine/download.ts";
import { EXECUTABLE } from "../../machine/files.ts";
import { fingerprint } from "../../machine/fingerprint.ts";
import type { Files, Host } from "../../machine/host.ts";
import { StoredRecord } from "../../machine/record.ts";
import { withScratch } from "../../machine/scratch.ts";
import { installedSnap, installSnap } from "../../machine/snaps.ts";

export type Release = Download | "upstream";

const LIMITS = { mostBytes: 1 << 30, mostMembers: 10_000 };

/** Resolves to the program's path. */
export function installProgram(context: Context, release: Release): Promise<string> {
  const { host } = context;
  return keep(context, "kube-bench", release, async (path) => {
    if (release === "upstream") return build(host, path);
    if (release.name.includes("amd64") && process.arch !== "x64")
      throw new SetupError(`${release.name} is not for this machine: set release to a build for ${process.arch}`);
    await withDirectoryOf(host, release, "kube-bench", (found) =>
      host.files.copy(`${found}/kube-bench`, path, EXECUTABLE),
    );
  });
}

/** Resolves to the directory that holds `config.yaml` and the benchmarks. */
export function installConfig(context: Context, config: Download): Promise<string> {
  const { host } = context;
  return keep(context, "config", config, (path) =>
    withDirectoryOf(host, config, "config.yaml", (found) => {
      host.files.remove(path);
      host.files.rename(found, path);
    }),
  );
}

/** Installs one part where only root can change it, unless it is there from the same source. */
async function keep({ host, model }: Context, part: string, source: Release, install: (path: string) => Promise<void>) {
  const path = `${model.stateDir}/cis/${part}`;
  const record = new StoredRecord(host.files, `${path}.json`, 1, v.string());
  if (record.read() === fingerprint(source) && host.files.stat(path)) return path;
  await install(path);
  record.write(fingerprint(source));
  return path;
}

/** Fetches and unpacks an archive, and shows `use` the directory nearest its top that has a file called `name`. */
function withDirectoryOf(host: Host, source: Download, name: string, use: (directory: string) => void) {
  return withScratch(host, "download", async (scratch) => {
    const unpack = source.name.endsWith(".zip") ? withUnzipped : withUnpacked;
    await unpack(host, await download(host, source, scratch), LIMITS, async (top) => {
      const found = findHolder(host.files, top, name);
      if (!found) throw new SetupError(`${source.name} has no file named ${name}`);
      use(found);
    });
  });
}

function findHolder(files: Files, top: string, name: string): string | undefined {
  const queue = [top];
  for (const directory of queue) {
    if (files.stat(`${directory}/${name}`)?.kind === "file") return directory;
    queue.push(...files.list(directory).map((entry) => `${directory}/${entry}`));
  }
  return undefined;
}

async function build(host: Host, path: string): Promise<void> {
  if (!installedSnap(host, "go")) await installSnap(host, { name: "go", classic: true }, "latest/stable");
  await withScratch(host, "go", async (scratch) => {
    const env = { ...proxyVariables(), HOME: scratch, GOPATH: scratch, GOCACHE: `${scratch}/cache`, CGO_ENABLED: "0" };
    const command = ["/snap/bin/go", "install", "github.com/aquasecurity/kube-bench@latest"] as const;
    await runTo("build kube-bench", host, command, { env, timeoutMs: 30 * 60_000 });
    host.files.copy(`${scratch}/bin/kube-bench`, path, EXECUTABLE);
  });
}
