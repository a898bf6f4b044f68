// Writes lib/, the npm package's JavaScript and types. `npm pack` may run it before tsx is there, so it is not TypeScript.
import { spawnSync } from "node:child_process";
import { cpSync, existsSync, readdirSync, rmSync } from "node:fs";
import { fileURLToPath } from "node:url";

const TSC = "node_modules/.bin/tsc";

function run(command, ...args) {
  // Standard output is for npm's own answer, such as the tarball's name.
  const { status, error } = spawnSync(command, args, { stdio: ["ignore", 2, 2] });
  if (error) throw error;
  if (status !== 0) process.exit(status ?? 1);
}

process.chdir(fileURLToPath(new URL("../..", import.meta.url)));
if (!existsSync(TSC)) {
  // The npm that runs this script passes its own flags on.
  run("npm", "ci", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund", "--no-global", "--no-dry-run");
}

rmSync("lib", { recursive: true, force: true });
run(TSC, "--project", "tsconfig.package.json");
run(TSC, "--project", "tsconfig.types.json");
for (const charm of readdirSync("src/charms")) {
  const files = `charms/${charm}/files`;
  if (existsSync(`src/${files}`)) cpSync(`src/${files}`, `lib/${files}`, { recursive: true });
}
