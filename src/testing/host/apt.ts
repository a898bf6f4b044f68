import { own } from "../juju/data.ts";
import { type CommandHandler, fail, parseArguments } from "./command.ts";
import type { FakeFiles } from "./files.ts";
import type { FakeSystemd } from "./systemd.ts";

export interface FakePackage {
  /** Contents by path. A file under /etc that is already there is kept. */
  readonly files?: Readonly<Record<string, string>>;
  /** Units, such as `nginx.service`. As on Debian, they are enabled and started at once. */
  readonly services?: readonly string[];
}

const unitPath = (unit: string) => `/lib/systemd/system/${unit}`;

export function aptGet(
  disk: FakeFiles,
  systemd: FakeSystemd,
  archive: Readonly<Record<string, FakePackage>>,
): CommandHandler {
  const installed = new Set<string>();

  function install({ files = {}, services = [] }: FakePackage): void {
    for (const [path, content] of Object.entries(files)) {
      if (!path.startsWith("/etc/") || !disk.stat(path))
        disk.write(path, content, /\/s?bin\//.test(path) ? 0o755 : 0o644);
    }
    for (const unit of services) systemd.install(unit, unitPath(unit));
  }

  function remove({ files = {}, services = [] }: FakePackage, purge: boolean): void {
    for (const unit of services) systemd.stop(unit);
    for (const path of [...Object.keys(files), ...services.map(unitPath)]) {
      if (purge || !path.startsWith("/etc/")) disk.remove(path);
    }
  }

  return (args) => {
    const [verb = "", ...names] = parseArguments(args, ["-o"]).words;
    if (!/^(update|install|remove|purge)$/.test(verb)) return fail(100, `E: Invalid operation ${verb}`);
    const unknown = names.find((name) => !own(archive, name));
    if (unknown) return fail(100, `E: Unable to locate package ${unknown}`);
    for (const name of names) {
      const contents = archive[name] ?? {};
      if (verb !== "install" && installed.delete(name)) remove(contents, verb === "purge");
      if (verb !== "install" || installed.has(name)) continue;
      installed.add(name);
      install(contents);
    }
    return undefined;
  };
}
