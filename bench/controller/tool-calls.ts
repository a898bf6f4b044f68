import { readFileSync } from "node:fs";
import type { Machine } from "../../lab/src/machines/index.ts";
import { findInit } from "../../lab/src/machines/power.ts";
import type { Execution, ReadFile } from "../../src/testing/juju/index.ts";

/** Where charms put the files that they hand to hook tools. */
const SCRATCH = /^\/(tmp|run|dev\/shm|var\/(lib|tmp))\//;

/** The lab reads a file by entering the machine, which costs milliseconds that Juju's agent does not spend. */
function readingDirectly(init: number | undefined, otherwise: ReadFile | undefined): ReadFile {
  return (path) => {
    try {
      return SCRATCH.test(path) ? readFileSync(`/proc/${init}/root${path}`) : otherwise?.(path);
    } catch {
      return otherwise?.(path);
    }
  };
}

/** The size of the settings that one call of `relation-set` hands over, however it does. */
export function bytesSet(argv: readonly string[], stdin: string, readFile: ReadFile): number {
  const file = argv.includes("--file")
    ? argv[argv.indexOf("--file") + 1]
    : argv.find((word) => word.startsWith("--file="))?.slice("--file=".length);
  const input = file === "-" ? stdin : file && readFile(file);
  const pairs = argv.filter((word) => /^[^-].*=/s.test(word));
  return [input ?? "", ...pairs].reduce((total, part) => total + Buffer.byteLength(part), 0);
}

/** The same hook, reporting what it writes to relations. */
export function watchingTools(machine: Machine, execution: Execution, onWrite: (bytes: number) => void): Execution {
  const init = findInit(machine.name);
  return {
    ...execution,
    call(tool, argv, stdin, readFile) {
      const read = readingDirectly(init, readFile);
      if (tool === "relation-set") onWrite(bytesSet(argv, stdin ?? "", read));
      return execution.call(tool, argv, stdin, read);
    },
  };
}
