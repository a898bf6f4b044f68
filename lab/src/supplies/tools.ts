import { existsSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";

/** Told what is about to take a while, in words fit for the user. */
export type Progress = (message: string) => void;

/** Where the host's system tools are, whatever PATH the caller has. */
export const SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

export function findProgram(name: string, path = SYSTEM_PATH): string | undefined {
  return path
    .split(delimiter)
    .map((folder) => resolve(folder, name))
    .find((file) => existsSync(file));
}

const LINES_SHOWN_ON_FAILURE = 15;

/** Runs a host program to its end and returns its output. It dies with this process, even if that is killed. */
export async function runTool(argv: readonly string[], cwd = "/"): Promise<string> {
  // Most commands of the lab run no tool, and loading execa would be much of what they cost.
  const { execa } = await import("execa");
  const result = await execa("setpriv", ["--pdeathsig", "KILL", "--", ...argv], {
    cwd,
    env: { PATH: `${SYSTEM_PATH}:${process.env.PATH ?? ""}`, LC_ALL: "C" },
    stdin: "ignore",
    all: true,
    reject: false,
  });
  if (!result.failed) return result.stdout;
  const output = result.all ? result.all.split("\n").slice(-LINES_SHOWN_ON_FAILURE).join("\n") : result.shortMessage;
  throw new Error(`${argv[0]} failed: ${output}`);
}

/** The Debian system that machines boot, used here as a toolbox so that the host needs no build tools. */
export interface Toolbox {
  /** The project's lab/guest. */
  readonly guest: string;
  readonly root: string;
}

/** Runs a command in the system, off the network, with `folder` as its working directory. */
export function runInSystem(toolbox: Toolbox, folder: string, argv: readonly string[]): Promise<string> {
  const isolate = ["unshare", "--mount", "--pid", "--net", "--uts", "--ipc", "--fork", "--kill-child"];
  return runTool([...isolate, join(toolbox.guest, "build/chroot.sh"), toolbox.root, folder, ...argv]);
}

/** This host's architecture, as Debian, snapd, Kubernetes and images all name it. */
export function architecture(): "amd64" | "arm64" {
  if (process.arch === "x64") return "amd64";
  if (process.arch === "arm64") return "arm64";
  throw new Error(`The lab runs on amd64 and arm64, not on ${process.arch}.`);
}
