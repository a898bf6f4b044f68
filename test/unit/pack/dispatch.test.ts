import { createHash, randomUUID } from "node:crypto";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { Packer, unpackCharm } from "../../../src/pack/index.ts";
import { greeter, useFolders } from "./support.ts";

const folderWith = useFolders();

let charmDir: string;

beforeAll(async () => {
  const { archive } = await (await Packer.create()).pack(greeter, await folderWith());
  charmDir = await folderWith();
  await unpackCharm(archive, charmDir);
}, 120_000);

/** Runs `dispatch` as Juju does, with no HOME, and nothing on PATH but hook tools that record their calls. */
async function dispatch(path: string, answers = {}, cwd = charmDir) {
  const replies = {
    "state-get": {},
    "status-get": { status: "unknown" },
    "state-set": null,
    "status-set": null,
    "juju-log": null,
    "action-set": null,
    "action-fail": null,
    ...answers,
  };
  const script = (reply) => `#!/bin/sh\necho "\${0##*/} $*" >>"$PATH/calls"\necho '${JSON.stringify(reply)}'\n`;
  const tools = await folderWith({
    calls: "",
    ...Object.fromEntries(Object.entries(replies).map(([tool, reply]) => [tool, script(reply)])),
  });
  const env = {
    PATH: tools,
    JUJU_DISPATCH_PATH: path,
    JUJU_UNIT_NAME: "greeter/0",
    JUJU_CHARM_DIR: charmDir,
    JUJU_MODEL_NAME: "test",
    JUJU_MODEL_UUID: randomUUID(),
    JUJU_VERSION: "3.6.0",
  };
  const result = await execa(join(charmDir, "dispatch"), { cwd, env, extendEnv: false, reject: false });
  return { ...result, calls: readFileSync(join(tools, "calls"), "utf8") };
}

test("the first hook, whichever it is, runs on the charm's own Node", async () => {
  const { exitCode, stderr, calls } = await dispatch("hooks/upgrade-charm");
  expect({ exitCode, stderr }).toEqual({ exitCode: 0, stderr: "" });
  expect(calls).toContain(`active -- Run by ${charmDir}/bin/node\n`);
});

test("it runs from another folder", async () => {
  expect((await dispatch("hooks/install", {}, "/")).calls).toContain("active -- Run by");
});

test("a dynamic import is evaluated only on the path that needs it", async () => {
  expect((await dispatch("hooks/install")).stdout).not.toContain("greeting.ts was evaluated");
  const action = await dispatch("actions/greet", { "action-get": { who: "Ada" } });
  expect(action.stdout).toContain("greeting.ts was evaluated");
  expect(action.calls).toContain("action-set greeting=Hello, Ada\n");
});

test("a bug fails the run, with a stack that names the function and a readable line", async () => {
  const { exitCode, stderr, calls } = await dispatch("actions/greet", { "action-get": { who: "" } });
  expect([exitCode, stderr]).toEqual([1, "nobody to greet"]);
  const [, line] = /greetingFor \(.*lib\/charm\.cjs:(\d+)/.exec(calls);
  const source = readFileSync(join(charmDir, "lib/charm.cjs"), "utf8").split("\n");
  expect(source[line - 1].trim()).toBe('if (who === "") throw new Error("nobody to greet");');
});

test("compiled code is kept as it is, unless it is damaged or the bundle has changed", async () => {
  const [code, bundle] = [join(charmDir, ".memory/code"), join(charmDir, "lib/charm.cjs")];
  await dispatch("hooks/install");
  const { ino } = statSync(code);
  await dispatch("hooks/install");
  expect(statSync(code).ino).toBe(ino);

  writeFileSync(code, readFileSync(code).fill(7, 200, 20_000));
  expect((await dispatch("hooks/install")).calls).toContain("Run by");

  // V8 itself would take any source of the same length for the old one.
  const source = readFileSync(bundle, "utf8");
  onTestFinished(() => writeFileSync(bundle, source));
  writeFileSync(bundle, source.replace("Run by", "Ran on"));
  expect((await dispatch("hooks/install")).calls).toContain("Ran on");
});

test("a program runs by itself, away from the charm", async () => {
  const home = await folderWith({ "service.cjs": readFileSync(join(charmDir, "lib/greeting-service.cjs"), "utf8") });
  const { stdout } = await execa(join(charmDir, "bin/node"), ["service.cjs"], { cwd: home, extendEnv: false, env: {} });
  expect(stdout).toContain("Hello, service");
});

test("bin/node.sha256 is the digest of bin/node", () => {
  const digest = createHash("sha256").update(readFileSync(join(charmDir, "bin/node")));
  expect(readFileSync(join(charmDir, "bin/node.sha256"), "utf8")).toBe(`${digest.digest("hex")}\n`);
});

test("under Ubuntu's shell, a Node that cannot start here is explained", async () => {
  const folder = await folderWith({ dispatch: readFileSync(join(charmDir, "dispatch"), "utf8"), "bin/node": "#!" });
  writeFileSync(join(folder, "bin/node"), Buffer.from("\x7fELF".padEnd(64, "\0")));
  const { exitCode, stderr } = await execa("dash", ["dispatch"], { cwd: folder, reject: false });
  expect(exitCode).toBe(126);
  expect(stderr).toContain("packed for this architecture");
});
