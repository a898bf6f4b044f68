import { createInterface } from "node:readline";
import { finished } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import type { Execution, Outcome } from "../../../src/testing/juju/index.ts";
import type { CommandOptions, Machine } from "../machines/index.ts";

/** A daemon that a hook left behind may hold its output open for ever. */
const LAST_OUTPUT_MS = 1000;

export interface ProcessOptions extends CommandOptions, Partial<Pick<Execution, "signal" | "output">> {}

/** Runs a process to its end as a unit agent would, passing on each line that it prints. */
export async function runProcess(machine: Machine, argv: readonly string[], options: ProcessOptions): Promise<Outcome> {
  const { signal, output } = options;
  signal?.throwIfAborted();
  const command = machine.spawn(argv, { ...options, unattended: true });
  const kill = () => command.kill();
  signal?.addEventListener("abort", kill);
  command.stdin.end();

  const printed = { stdout: "", stderr: "" };
  const streams = (["stdout", "stderr"] as const).map((name) => {
    const input = command[name].setEncoding("utf8");
    input.on("data", (text: string) => (printed[name] += text));
    createInterface({ input }).on("line", (line) => output?.(name, line));
    return input;
  });
  const code = await command.exited;
  await Promise.race([Promise.allSettled(streams.map((stream) => finished(stream))), sleep(LAST_OUTPUT_MS)]);
  for (const stream of streams) stream.removeAllListeners("data").resume();
  signal?.removeEventListener("abort", kill);
  return { code, ...printed };
}
