/** `npm run bench:cis`. See `--help`. */

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Command } from "commander";
import { controller } from "../../lab/src/client/controller.ts";
import { findLab } from "../../lab/src/machines/index.ts";
import { CONTROL_PLANE, ETCD, WORKER } from "../../lab/src/names.ts";
import { layout } from "../../src/pack/layout.ts";
import { runAction } from "../lab.ts";

const MANUAL = "docs/reference/cis-benchmark.md";
const ON_UNIT = "/root/kube-bench.tar.gz";

const [archive = ""] = new Command("npm run bench:cis --")
  .description(`Runs cis-benchmark in the lab that is up, and exits 1 unless ${MANUAL} has a row for all that is open.`)
  .argument("<archive>", "a release of kube-bench, as a .tar.gz")
  .parse().args;

const lab = findLab();
if (!lab) {
  console.error('ERROR No lab is up. Run "lab/labctl up" first.');
  process.exit(1);
}
const rows = readFileSync(join(layout.root, MANUAL), "utf8").match(/^\| \d[\d., ]+/gm) ?? [];
const explained = rows.flatMap((row) => row.match(/[\d.]+/g) ?? []);

console.log("| Charm | Pass | Fail | Warn | Not in the manual |\n|---|---|---|---|---|");
for (const app of [CONTROL_PLANE, WORKER, ETCD]) {
  const unit = await controller.unit(`${app}/leader`);
  const machine = lab.machine(unit.machine);
  const copy = machine.spawn(["dd", `of=${ON_UNIT}`, "status=none"]);
  copy.stdin.end(readFileSync(archive));
  await copy.exited;

  const { report = "" } = await runAction([unit.id], "cis-benchmark", `release=file://${ON_UNIT}`);
  const text = `${await machine.readFile(/:(\S+)/.exec(report)?.[1] ?? "")}`;
  const checks = (state: string) => text.match(new RegExp(`(?<=^\\[${state}\\] )[\\d.]+`, "gm")) ?? [];
  const [passed, failed, warned] = [checks("PASS"), checks("FAIL"), checks("WARN")];
  const unexplained = [...failed, ...warned].filter((check) => !explained.includes(check));
  console.log(`| ${[app, passed.length, failed.join(", "), warned.join(", "), unexplained.join(", ")].join(" | ")} |`);
  if (unexplained.length > 0 || passed.length === 0) process.exitCode = 1;
}
