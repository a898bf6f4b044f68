/** The other end of lab/hook-tool/hook-tool.c, which describes the protocol. */

import type { Server } from "node:net";
import { posix } from "node:path";
import type { RunResult } from "../../../src/machine/host.ts";
import { reasonOf } from "../../../src/machine/messages.ts";
import type { Execution, ReadFile } from "../../../src/testing/juju/index.ts";
import { serve } from "./socket.ts";

function parseRequest(request: Buffer) {
  const [context, cwd = "/", hasStdin, count, ...rest] = request.toString().split("\0");
  const [program = "", ...argv] = rest.splice(0, Number(count));
  return { context, cwd, tool: posix.basename(program), argv, stdin: hasStdin === "1" ? rest.join("\0") : undefined };
}

/** Stdin is read only on demand, since a tool that does not use it must not wait for it to close. */
function readsStdin(argv: readonly string[]): boolean {
  const end = argv.indexOf("--");
  const flags = end < 0 ? argv : argv.slice(0, end);
  return flags.some((word, index) => word === "--file=-" || (word === "--file" && flags[index + 1] === "-"));
}

function reply({ code, stdout, stderr }: RunResult): Buffer {
  return Buffer.from(`${code} ${Buffer.byteLength(stdout)}\n${stdout}${stderr}`);
}

/** Answers one hook's tools. Each answer is synchronous, so they come one at a time. */
export function serveTools(path: string, hook: Pick<Execution, "env" | "call">, readFile: ReadFile): Promise<Server> {
  const expected = hook.env.JUJU_CONTEXT_ID;
  return serve(path, (request) => {
    try {
      const { context, cwd, tool, argv, stdin } = parseRequest(request);
      if (context !== expected) throw new Error(`bad request: expected context id "${expected}", got "${context}"`);
      if (stdin === undefined && readsStdin(argv)) return Buffer.from("stdin\n");
      return reply(hook.call(tool, argv, stdin, (file) => readFile(posix.resolve(cwd, file))));
    } catch (error) {
      return reply({ code: 1, stdout: "", stderr: `ERROR ${reasonOf(error)}\n` });
    }
  });
}
