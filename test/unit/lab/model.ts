/** `lab/juju` against the lab's own controller, in this process. Only the machines and their hooks are fakes. */
import { mkdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { apiOf } from "../../../lab/src/controller/api.ts";
import { Cloud } from "../../../lab/src/controller/cloud.ts";
import { CONTROLLER_SOCKET } from "../../../lab/src/controller/paths.ts";
import { serveMethods } from "../../../lab/src/controller/rpc.ts";
import { Volumes } from "../../../lab/src/controller/volumes.ts";
import { main } from "../../../lab/src/juju/main.ts";
import { writeCharm } from "../../../lab/src/shell-charm.ts";
import { folderWith } from "./support.ts";

async function capture(run: () => Promise<void>) {
  const printed = { stdout: "", stderr: "" };
  const into = (stream, end) => (text) => Object.assign(printed, { [stream]: printed[stream] + text + end });
  const spies = [
    vi.spyOn(process.stdout, "write").mockImplementation(into("stdout", "")),
    vi.spyOn(process.stderr, "write").mockImplementation(into("stderr", "")),
    vi.spyOn(console, "log").mockImplementation(into("stdout", "\n")),
    vi.spyOn(console, "error").mockImplementation(into("stderr", "\n")),
    vi.spyOn(process.stdout, "on").mockReturnThis(),
  ];
  await run();
  for (const spy of spies) spy.mockRestore();
  const { exitCode } = process;
  process.exitCode = undefined;
  if (exitCode) throw new Error(printed.stderr.trim());
  return printed;
}

/** `onHook` is given each execution, and may return its exit code. */
export async function labModel(onHook = (_execution): unknown => 0) {
  const [state, folder] = [dirname(CONTROLLER_SOCKET), folderWith()];
  mkdirSync(state);
  const createMachine = async ({ name }) => {
    const sharedDir = join(state, name);
    mkdirSync(sharedDir);
    const nothing = async () => {};
    const destroy = async () => rmSync(sharedDir, { recursive: true });
    return { name, sharedDir, isRunning: () => false, run: nothing, powerOn: nothing, powerOff: nothing, destroy };
  };
  const agents = { run: async (_, execution) => ({ code: (await onHook(execution)) || 0 }), keepOnly() {} };
  const volumes = new Volumes(join(import.meta.dirname, "../../../lab/guest/volumes"));
  const cloud = new Cloud({ createMachine }, { family: "ipv4", agents, volumes });
  const server = await serveMethods(CONTROLLER_SOCKET, apiOf(cloud));
  onTestFinished(() => {
    server.close();
    rmSync(state, { recursive: true });
  });

  const settle = () => vi.waitUntil(() => cloud.isIdle(), { timeout: 20_000, interval: 5 });
  /** Runs a command and the hooks that follow. Resolves to what it printed, or rejects with that. */
  async function said(line: string) {
    const printed = await capture(() => main(line.split(" "), { root: process.cwd() }));
    await settle();
    return printed;
  }
  const juju = async (line: string) => (await said(line)).stdout.trim();
  const json = async (line: string) => JSON.parse(await juju(`${line} --format=json`));
  const pack = (name, metadata = {}, options = {}) =>
    writeCharm(join(folder, `${name}.charm`), {
      "metadata.yaml": { name, summary: name, description: name, ...metadata },
      "config.yaml": { options },
    });
  return { cloud, state, folder, settle, said, juju, json, pack };
}
