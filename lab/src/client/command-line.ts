import { Command, CommanderError, InvalidArgumentError } from "commander";
import { reasonOf } from "../../../src/machine/messages.ts";

const USAGE_ERROR = 2;

/** A program that words its errors as Juju does. Its commands inherit that. */
export function newProgram(name: string, description: string): Command {
  const outputError = (text: string, write: (text: string) => void) =>
    write(text.replace(/^error: /, "ERROR ").replace(/unknown (option|command)/, "the lab does not support the $1"));
  return new Command(name).description(description).exitOverride().configureOutput({ outputError });
}

export async function runProgram(program: Command, args: readonly string[]): Promise<void> {
  // Such as `| head`.
  process.stdout.on("error", (error: NodeJS.ErrnoException) => process.exit(error.code === "EPIPE" ? 0 : 1));
  try {
    await program.parseAsync(args, { from: "user" });
  } catch (error) {
    if (error instanceof CommanderError) {
      process.exitCode = error.exitCode === 0 ? 0 : USAGE_ERROR;
      return;
    }
    console.error(`ERROR ${reasonOf(error)}`);
    process.exitCode = 1;
  }
}

export function wholeNumber(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError("Expected a whole number.");
  return Number(text);
}

/** For a flag that may be given many times. */
export function repeated(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}

/** For a flag that may be given many times, each with values between commas. */
export function commaSeparated(values: string, earlier: readonly string[] = []): string[] {
  return [...earlier, ...values.split(",")];
}
