// Exits 0 if a project's node_modules holds what its lock file asks for. It runs before tsx is there, so it is not
// TypeScript. It compares contents, since copying or checking out a project changes its times.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";

function packagesIn(lockFile) {
  const path = join(process.argv[2], lockFile);
  return existsSync(path) ? JSON.parse(readFileSync(path, "utf8")).packages : {};
}

// esbuild's binary is optional to npm, and is the wrong one in a project that was copied from another platform.
const esbuildBinary = `node_modules/@esbuild/${process.platform}-${process.arch}`;
const installed = packagesIn("node_modules/.package-lock.json");
const needed = Object.entries(packagesIn("package-lock.json")).filter(
  ([path, { optional }]) => path !== "" && (!optional || path === esbuildBinary),
);

process.exitCode = needed.every(([path, { version }]) => installed[path]?.version === version) ? 0 : 1;
