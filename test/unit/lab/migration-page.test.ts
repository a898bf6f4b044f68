/** The page's commands against the declarations of the Python charms and of these. No charm's code runs. */
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { writeCharm } from "../../../lab/src/shell-charm.ts";
import { CHARMS } from "../../../src/partners/cluster.ts";
import surface from "../charms/python-surface.json" with { type: "json" };
import { labModel } from "./model.ts";

const PAGE = readFileSync(new URL("../../../docs/how-to/migrate-from-python.md", import.meta.url), "utf8");

/** What the shell gives to `juju` in each command under these headings. */
function commandsUnder(headings: string[], cwd: string): string[] {
  const sections = headings.map((heading) => PAGE.split(/^## /m).find((text) => text.startsWith(`${heading}\n`)));
  const blocks = sections.flatMap((text) => Array.from(text.matchAll(/^```sh\n(.*?)^```/gms), ([, block]) => block));
  writeFileSync(join(cwd, "build.sh"), "", { mode: 0o755 });
  const script = ['juju() { echo "$*"; }', ...blocks].join("\n");
  return execFileSync("bash", ["-euc", script], { cwd, encoding: "utf8" }).trim().split("\n");
}

function pythonFilesOf({ name, resources }) {
  const python = surface[name];
  const kept = Object.fromEntries(python.resources.map((resource) => [resource, resources[resource]]));
  const actions = Object.keys(python.actions).map((action) => [action, { description: action }]);
  return {
    "metadata.yaml": { name, summary: name, description: name, resources: kept },
    "config.yaml": { options: python.config },
    "actions.yaml": Object.fromEntries(actions),
  };
}

test("Juju takes each command of the migration, and they move every application", async () => {
  const { juju, json, folder } = await labModel();
  const descriptions = Object.values(CHARMS).map(({ description }) => description);
  mkdirSync(join(folder, "dist"));
  for (const { metadata, config, actions } of descriptions) {
    const ours = { "metadata.yaml": metadata, "config.yaml": config, "actions.yaml": actions };
    await writeCharm(join(folder, `dist/${metadata.name}.charm`), ours);
    await juju(`deploy ${await writeCharm(join(folder, `${metadata.name}.charm`), pythonFilesOf(metadata))}`);
  }
  const cwd = vi.spyOn(process, "cwd").mockReturnValue(folder);
  onTestFinished(() => cwd.mockRestore());

  for (const command of commandsUnder(["Before", "Refresh", "Finish"], folder)) await juju(command);

  const { applications } = await json("status");
  for (const { metadata } of descriptions) expect(applications[metadata.name]["charm-rev"], metadata.name).toBe(1);
  expect(await juju("config kubernetes-control-plane channel")).toBe("1.34/stable");
  // Left unset, so that the workers follow the control plane.
  expect(await juju("config kubernetes-worker channel")).toBe("");
});
