import { runTo } from "./command.ts";
import type { Host } from "./host.ts";

const APT = { env: { DEBIAN_FRONTEND: "noninteractive" }, timeoutMs: 20 * 60_000 };

/** A new cloud machine is often still running its own upgrades. */
const WAIT_FOR_LOCK = ["-o", "DPkg::Lock::Timeout=300"];

/** Installs packages, keeping any configuration that is already there. Callers check first that something is missing. */
export async function installPackages(host: Host, packages: readonly string[]): Promise<void> {
  // One unreachable repository fails the update, yet the packages may well be in another.
  await host.run("apt-get", ["update"], APT);
  const flags = ["--yes", "--no-install-recommends", "-o", "Dpkg::Options::=--force-confold", ...WAIT_FOR_LOCK];
  await runTo(`install ${packages.join(", ")}`, host, ["apt-get", "install", ...flags, ...packages], APT);
}
